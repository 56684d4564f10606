INLINE Work multiply(Work a, Work b) { return a * b; }
