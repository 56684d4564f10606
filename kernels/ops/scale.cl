INLINE Work scale(Work value, Work alpha, Work beta) { return fma(value, alpha, beta); }
