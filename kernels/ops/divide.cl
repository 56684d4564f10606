INLINE Work divide(Work a, Work b) { return a / b; }
