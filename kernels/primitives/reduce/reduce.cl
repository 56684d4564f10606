// Combines the terms that a chain makes of each pixel. Each work-group writes one Partial.
//
// Expects `spans.cl`, the chain `terms` with its SOURCES(DO), and:
//   TERM, TERMS              the type of the chain's result, and its channels
//   COMBINE, IDENTITY        how two totals become one, and the total of nothing
//   SPAN_TOTAL, TOTAL        the types for the total of one span, and of many
//   JOINS_CHANNELS, COUNTS   whether all channels go into one result, and the count follows it
//   FOR_HOST                 whether the host joins the partials
//   ITEMS                    the work-group

typedef struct {
    long count;
    TOTAL totals[TERMS];
} Partial;

INLINE Partial nothing(void) {
    Partial empty = {0};
    UNROLL for (int c = 0; c < TERMS; ++c) empty.totals[c] = IDENTITY;
    return empty;
}

INLINE Partial join(Partial a, Partial b) {
    a.count += b.count;
    UNROLL for (int c = 0; c < TERMS; ++c) a.totals[c] = COMBINE(a.totals[c], b.totals[c]);
    return a;
}

#define TAKE_PIXEL(n) TAKE_PIXEL_OF(terms, n)
#define ADD_SPAN                                                         \
    int counted = 0;                                                     \
    SPAN_TOTAL totals[TERMS];                                            \
    UNROLL for (int c = 0; c < TERMS; ++c) totals[c] = IDENTITY;         \
    EACH(i, PIXELS, count) {                                             \
        SOURCES(TAKE_PIXEL)                                              \
        TERM pixel[TERMS];                                               \
        terms(SOURCES(PASS_PIXEL) pixel, terms_table, &terms_numbers);   \
        counted += COUNTS & IS_COUNTED(i);                               \
        UNROLL for (int c = 0; c < TERMS; ++c) {                         \
            SPAN_TOTAL term = IS_COUNTED(i) ? pixel[c] : (TERM)IDENTITY; \
            totals[c] = COMBINE(totals[c], term);                        \
        }                                                                \
    }                                                                    \
    own.count += counted;                                                \
    UNROLL for (int c = 0; c < TERMS; ++c) own.totals[c] = COMBINE(own.totals[c], (TOTAL)totals[c]);

__kernel GROUP_SIZE(ITEMS, 1) void reduce(TRAVERSAL_INPUT, __global Partial* partials CHAIN_INPUT(terms)) {
    __local Partial shared[ITEMS];
    Partial own = nothing();
    TRAVERSE(ADD_SPAN)
    JOIN_IN_GROUP(own, join, shared, ITEMS)
    if (get_local_id(0) == 0) partials[get_group_id(0)] = own;
}

#if !FOR_HOST
__kernel GROUP_SIZE(ITEMS, 1) void join_partials(__global const Partial* partials, int groups, OUTPUT(dst)) {
    __local Partial shared[ITEMS];
    Partial own = nothing();
    for (int group = get_local_id(0); group < groups; group += ITEMS) own = join(own, partials[group]);
    JOIN_IN_GROUP(own, join, shared, ITEMS)
    if (get_local_id(0) > 0) return;
    enum { RESULTS = JOINS_CHANNELS ? 1 : TERMS };
    for (int c = RESULTS; c < TERMS; ++c) own.totals[0] = COMBINE(own.totals[0], own.totals[c]);
    for (int c = 0; c < RESULTS; ++c) ROW(double, dst, 0)[c] = own.totals[c];
    if (COUNTS) ROW(double, dst, 0)[RESULTS] = own.count;
}
#endif
