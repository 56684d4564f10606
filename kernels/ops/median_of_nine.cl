INLINE In lesser(In a, In b) { return LESSER(a, b); }
INLINE In greater(In a, In b) { return GREATER(a, b); }
INLINE In least(In a, In b, In c) { return lesser(lesser(a, b), c); }
INLINE In greatest(In a, In b, In c) { return greater(greater(a, b), c); }
INLINE In middle(In a, In b, In c) { return greater(lesser(a, b), lesser(greater(a, b), c)); }

// Two results, for integers. With its rows sorted, a window's median is the middle of three: the
// greatest low, the middle one of the middles, and the least high.
INLINE void median_of_nine(Tile tile, Out* results) {
    In low[4], mid[4], high[4];
    UNROLL for (int j = 0; j < 4; ++j) {
        In a = at(tile, -1, j - 1), b = at(tile, 0, j - 1), c = at(tile, 1, j - 1);
        low[j] = least(a, b, c);
        high[j] = greatest(a, b, c);
        mid[j] = (In)((uint)a + b + c - low[j] - high[j]);
    }
    // Both windows have rows 1 and 2, so those are compared first, and only once.
    UNROLL for (int r = 0; r < 2; ++r) {
        int own = 3 * r;
        results[r] = middle(greatest(low[1], low[2], low[own]), middle(mid[1], mid[2], mid[own]),
                            least(high[1], high[2], high[own]));
    }
}
