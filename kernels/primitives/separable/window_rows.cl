// How a work-item of `window` combines its source's rows. Columns here are channels.
//
// A pass with two windows in turn has this file, and `source_rows.cl`, once for each.
//
// Expects `source_rows.cl`, `window_steps.cl`, and:
//   ROW_SUM                  the type of a row's total
//   WEIGHTED_X, WEIGHTED_Y   whether taps have weights
//   FOLDS_X, FOLDS_Y         how those mirror, in two bits for each window
//   DOWNWARD                 one of the three ways below, which `window.cl` explains

#define ROWS_KEPT 1
#define ROWS_ACCUMULATED 2
#define ROWS_SHARED 3

// Combines `taps` values, VALUE(0) and on. FOLD is 1 or -1 for weights that mirror with that sign.
// Two floats of the source are weighted apart, since their sum could overflow.
#define TAPS(type, total, taps, VALUE, IS_WEIGHTED, FOLD, weights)                               \
    type total = !IS_WEIGHTED ? VALUE(0) : FOLD == 1 && taps % 2 ? VALUE(taps / 2) * (type)(weights)[taps / 2] : 0; \
    UNROLL for (int k = !IS_WEIGHTED; k < (FOLD ? taps / 2 : taps); ++k) {                       \
        type value = FOLD == 1 ? VALUE(k) + VALUE(taps - 1 - k) : FOLD ? VALUE(k) - VALUE(taps - 1 - k) : VALUE(k); \
        if (FOLD == 1 && (SRC)0.5f != 0) total += VALUE(k) * (type)(weights)[k], value = VALUE(taps - 1 - k);      \
        total = IS_WEIGHTED ? total + value * (type)(weights)[k] : COMBINE(total, value);        \
    }

// Each window's weights across and then down, and how they fold, as two bits for each window.
#define WEIGHTS (WEIGHTED_X * KX + WEIGHTED_Y * KY)
#define FOLD_OF(folds, w) ((folds) >> 2 * (w) & 1 ? 1 : (folds) >> 2 * (w) & 2 ? -1 : 0)

// Source row j of the work-item's, combined across for each window.
#define ROW_INTO(sums, j) combine_across(sums, values, source, j, count, TAP_STRIDE, kept_weights);

INLINE void combine_across(ROW_SUM* sums, LOADED* values, Rows source, int j, int count, int stride, const WEIGHT* weights) {
    load_row(values, source, j);
#if !COOPERATIVE && !WEIGHTED_X && KX > 11
    PER_SPAN(ROW_SUM, level[REACH + 2 * LANES]);
    BY_DOUBLING(sums, level, LIFT, values, count, stride)
#else
    EACH_OF(i, TOTALS, count) UNROLL for (int w = 0; w < WINDOWS; ++w) {
#define ACROSS(k) ((ROW_SUM)LIFT((values + (k) * stride)[VALUE_OF(i)]))
        TAPS(ROW_SUM, total, KX, ACROSS, WEIGHTED_X, FOLD_OF(FOLDS_X, w), weights + w * WEIGHTS)
        sums[w * TOTALS + i] = total;
    }
#endif
}

#if DOWNWARD == ROWS_KEPT
INLINE SUM combine_down(const ROW_SUM* const* kept, int w, int i, const WEIGHT* weights) {
#define DOWN(k) ((SUM)kept[k][w * TOTALS + i])
    TAPS(SUM, total, KY, DOWN, WEIGHTED_Y, FOLD_OF(FOLDS_Y, w), weights + w * WEIGHTS + WEIGHTED_X * KX)
    return total;
}
#endif

#define KEEP_WEIGHTS                                                                 \
    enum { KEPT_WEIGHTS = DOWNWARD == ROWS_KEPT ? WINDOWS * WEIGHTS : WEIGHTED_X * KX }; \
    WEIGHT kept_weights[KEPT_WEIGHTS + 1];                                           \
    UNROLL for (int k = 0; k < KEPT_WEIGHTS; ++k) kept_weights[k] = weights[k];

// A short window: the last KY rows are kept in a ring. Runs `use` for each row r of `results`.
#define SHORT_TOTAL combine_down(kept, w, i, kept_weights)
#define EACH_SHORT_ROW(results, use)                                     \
    PER_SPAN(ROW_SUM, ring[KY][WINDOWS * TOTALS]);                       \
    ROW_LOOP for (int j = 0; j < (results) + KY - 1; ++j) {              \
        ROW_INTO(ring[j % KY], j)                                        \
        if (j < KY - 1) continue;                                        \
        int r = j - (KY - 1);                                            \
        const ROW_SUM* kept[KY];                                         \
        UNROLL for (int k = 0; k < KY; ++k) kept[k] = ring[(r + k) % KY]; \
        use                                                              \
    }
