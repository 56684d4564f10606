INLINE Out masked(Out value, uchar mask, Out elsewhere) { return mask ? value : elsewhere; }
