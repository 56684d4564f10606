// One value's share of a norm: the gap between `a` and `b`, or its square if SQUARED.
INLINE Out distance_term(Work a, Work b) {
    Work gap = a - b;
    if (!SQUARED) return GREATER(gap, -gap);
    // The square of a 16-bit gap wraps twice in `uint`, and comes out right.
    return sizeof(In) == 1 ? gap * gap : (Out)gap * (Out)gap;
}
