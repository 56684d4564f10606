INLINE Work add(Work a, Work b) { return a + b; }
