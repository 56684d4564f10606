// TYPE is one of OpenCV's five. The limit is the first `int` of the table if
// LIMIT_IN_TABLE. A limit below every value of an integer type, which `In` cannot hold, is flagged.
INLINE Out threshold(In value, In limit, In level, Work is_below_all, __global const int* table) {
    enum { BINARY, BINARY_INV, TRUNC, TOZERO, TOZERO_INV };
    if (LIMIT_IN_TABLE) limit = *table;
    bool is_above = (value > limit) | (is_below_all != 0), is_at_most = (value <= limit) & (is_below_all == 0);
    switch (TYPE) {
    case BINARY: return is_above ? level : (In)0;
    case BINARY_INV: return is_at_most ? level : (In)0;
    case TRUNC: return is_above ? (LIMIT_IN_TABLE ? limit : level) : value;
    case TOZERO: return is_above ? value : (In)0;
    default: return is_at_most ? value : (In)0;
    }
}
