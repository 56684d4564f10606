INLINE uchar is_non_zero(In value) { return value != 0; }
