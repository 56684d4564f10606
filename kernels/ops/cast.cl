// Rounding and saturation are all that it does.
INLINE Work cast(Work value) { return value; }
