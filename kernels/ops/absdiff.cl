INLINE Work absdiff(Work a, Work b) { return GREATER(a - b, b - a); }
