// Adding zero turns -0 into 0.
INLINE Work absdiff(Work a, Work b) { return GREATER(a - b, b - a) + 0; }
