// Separable windows that are narrow, or one pixel wide: KX by KY, anchored at (AX, AY).
//
// A work-item makes ROWS spans of SPAN values. It combines each source row across, into ROW_SUM,
// and those rows down, into SUM. Columns here are channels.

#if COOPERATIVE
#define ROW_LOOP UNROLL
#define LONG_LOOP PRAGMA(unroll 8)
#else
#define ROW_LOOP PRAGMA(nounroll)
#define LONG_LOOP PRAGMA(nounroll)
#endif

#define PER_SPAN(type, name) type name __attribute__((aligned(64)))

// Combines `taps` values, VALUE(0) and on. FOLD is 1 or -1 for weights that mirror with that sign.
#define TAPS(type, total, taps, VALUE, IS_WEIGHTED, FOLD, weights)                               \
    type total = !IS_WEIGHTED ? VALUE(0) : FOLD == 1 && taps % 2 ? VALUE(taps / 2) * (type)(weights)[taps / 2] : 0; \
    UNROLL for (int k = !IS_WEIGHTED; k < (FOLD ? taps / 2 : taps); ++k) {                       \
        type value = FOLD == 1 ? VALUE(k) + VALUE(taps - 1 - k) : FOLD ? VALUE(k) - VALUE(taps - 1 - k) : VALUE(k); \
        total = IS_WEIGHTED ? total + value * (type)(weights)[k] : COMBINE(total, value);        \
    }

// Each window's weights across and then down, and how they fold, as two bits for each window.
#define WEIGHTS (WEIGHTED_X * KX + WEIGHTED_Y * KY)
#define FOLD_OF(folds, w) ((folds) >> 2 * (w) & 1 ? 1 : (folds) >> 2 * (w) & 2 ? -1 : 0)

// Source row j of the work-item's, combined across for each window.
#define ROW_INTO(sums, j) combine_across(sums, values, source, j, count, TAP_STRIDE, kept_weights);

INLINE void combine_across(ROW_SUM* sums, LOADED* values, Rows source, int j, int count, int stride, const WEIGHT* weights) {
    load_row(values, source, j);
    EACH_OF(i, TOTALS, count) UNROLL for (int w = 0; w < WINDOWS; ++w) {
#define ACROSS(k) ((ROW_SUM)LIFT((values + (k) * stride)[VALUE_OF(i)]))
        TAPS(ROW_SUM, total, KX, ACROSS, WEIGHTED_X, FOLD_OF(FOLDS_X, w), weights + w * WEIGHTS)
        sums[w * TOTALS + i] = total;
    }
}

#if DOWNWARD == 0
INLINE SUM combine_down(const ROW_SUM* const* kept, int w, int i, const WEIGHT* weights) {
#define DOWN(k) ((SUM)kept[k][w * TOTALS + i])
    TAPS(SUM, total, KY, DOWN, WEIGHTED_Y, FOLD_OF(FOLDS_Y, w), weights + w * WEIGHTS + WEIGHTED_X * KX)
    return total;
}
#endif

__kernel GROUP_SIZE(GROUP_X, GROUP_Y)
void window(WINDOW_INPUT, WINDOW_OUTPUT) {
    int x = (int)get_global_id(0) * SPAN, top = (int)get_global_id(1) * ROWS, count = min(SPAN, width - x);
    Edges edges = EDGES;
    BEGIN_STORE
    BEGIN_ROWS(source)
    PER_SPAN(LOADED, values[REACH]) = {0};
    enum { KEPT_WEIGHTS = DOWNWARD == 0 ? WINDOWS * WEIGHTS : WEIGHTED_X * KX };
    WEIGHT kept_weights[KEPT_WEIGHTS + 1];
    UNROLL for (int k = 0; k < KEPT_WEIGHTS; ++k) kept_weights[k] = weights[k];

#if DOWNWARD == 0
    // A short window: the last KY rows are kept in a ring.
    PER_SPAN(ROW_SUM, ring[KY][WINDOWS * TOTALS]);
    ROW_LOOP for (int j = 0; j < (COOPERATIVE ? ROWS : min(ROWS, rows - top)) + KY - 1; ++j) {
        ROW_INTO(ring[j % KY], j)
        if (j < KY - 1) continue;
        int r = j - (KY - 1);
        const ROW_SUM* kept[KY];
        UNROLL for (int k = 0; k < KY; ++k) kept[k] = ring[(r + k) % KY];
        EMIT(r, x, top + r, count, combine_down(kept, w, i, kept_weights))
    }

#elif DOWNWARD == 1
    // A tall window with weights: each row is added to every total that it belongs to.
    PER_SPAN(SUM, totals[ROWS][TOTALS]) = {{0}};
    PER_SPAN(ROW_SUM, row[TOTALS]);
#define ADD_ROW(j, belongs)                                               \
    {                                                                     \
        ROW_INTO(row, j)                                                  \
        ROW_LOOP for (int r = 0; r < ROWS; ++r) {                         \
            if (!(belongs)) continue;                                     \
            SUM weight = weights[WEIGHTED_X * KX + j - r];                \
            EACH_OF(i, TOTALS, count) totals[r][i] += row[i] * weight;      \
        }                                                                 \
    }
    ROW_LOOP for (int j = 0; j < ROWS - 1; ++j) ADD_ROW(j, r <= j)
    LONG_LOOP for (int j = ROWS - 1; j < KY; ++j) ADD_ROW(j, true)
    ROW_LOOP for (int j = KY; j < KY + ROWS - 1; ++j) ADD_ROW(j, j - r < KY)
    ROW_LOOP for (int r = 0; r < ROWS; ++r) EMIT(r, x, top + r, count, totals[r][i])

#else
    // A tall window without. Each result is a running total up through the first ROWS rows, the
    // middle rows that all share, and a running total down through the last. Nothing is
    // subtracted, so floats stay accurate.
    PER_SPAN(SUM, upper[ROWS][TOTALS]);
    PER_SPAN(SUM, lower[TOTALS]);
    PER_SPAN(ROW_SUM, row[TOTALS]);
#define START(to, j)                              \
    {                                             \
        ROW_INTO(row, j)                          \
        EACH_OF(i, TOTALS, count) to[i] = row[i];   \
    }
#define ADD_ROW(to, from, j)                                             \
    {                                                                    \
        ROW_INTO(row, j)                                                 \
        EACH_OF(i, TOTALS, count) to[i] = COMBINE(from[i], (SUM)row[i]);   \
    }
    START(upper[ROWS - 1], ROWS - 1)
    ROW_LOOP for (int r = ROWS - 2; r >= 0; --r) ADD_ROW(upper[r], upper[r + 1], r)

#if SHARED_BLOCKS
    // The middle is mostly other work-items' first rows, whose totals they already have.
    __local SUM blocks[GROUP_Y + SHARED_BLOCKS][TOTALS][GROUP_X];
    int lane = get_local_id(0), own = get_local_id(1);
    EACH_OF(i, TOTALS, count) blocks[own][i][lane] = upper[0][i];
    for (int block = GROUP_Y; own + block < GROUP_Y + SHARED_BLOCKS; block += GROUP_Y) {
        START(lower, block * ROWS)
        UNROLL for (int r = 1; r < ROWS; ++r) ADD_ROW(lower, lower, block * ROWS + r)
        EACH_OF(i, TOTALS, count) blocks[own + block][i][lane] = lower[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    EACH_OF(i, TOTALS, count) lower[i] = blocks[own + 1][i][lane];
    LONG_LOOP for (int block = 2; block <= SHARED_BLOCKS; ++block)
        EACH_OF(i, TOTALS, count) lower[i] = COMBINE(lower[i], blocks[own + block][i][lane]);
#elif KY > ROWS
    START(lower, ROWS)
#endif
    LONG_LOOP for (int j = SHARED_BLOCKS ? (SHARED_BLOCKS + 1) * ROWS : ROWS + 1; j < KY; ++j) ADD_ROW(lower, lower, j)

    if (KY > ROWS) EMIT(0, x, top, count, COMBINE(upper[0][i], lower[i])) else EMIT(0, x, top, count, upper[0][i])
    ROW_LOOP for (int r = 1; r < ROWS; ++r) {
        if (KY == ROWS && r == 1) START(lower, KY) else ADD_ROW(lower, lower, KY + r - 1)
        EMIT(r, x, top + r, count, COMBINE(upper[r][i], lower[i]))
    }
#endif
    int left = (int)get_group_id(0) * GROUP_X * SPAN;
    END_STORE(left, left + min(GROUP_X * SPAN, width - left), top)
}
