// Separable windows that are narrow, or one pixel wide: KX by KY, anchored at (AX, AY).
//
// A work-item makes ROWS spans of SPAN values. It combines each source row across, into ROW_SUM,
// and those rows down, into SUM. Columns here are channels.
//
// Expects `window_rows.cl`, `window_tile.cl` on a GPU, and:
//   GROUP_X, GROUP_Y   the work-group
//   SHARED_BLOCKS      the totals of ROWS rows that a work-item takes from those below it

// The results of one work-group, and what more the kernel takes, unless `first_window.cl` has said.
#ifndef GROUP_SHARE
#define GROUP_SHARE (int2)(GROUP_X * SPAN, GROUP_Y * ROWS)
#define FIRST_INPUT
#endif

__kernel GROUP_SIZE(GROUP_X, GROUP_Y)
void window(WINDOW_INPUT, WINDOW_OUTPUT FIRST_INPUT) {
    int2 corner = (int2)((int)get_group_id(0), (int)get_group_id(1)) * GROUP_SHARE;
    int x = corner.x + (int)get_local_id(0) * SPAN, top = corner.y + (int)get_local_id(1) * ROWS;
    int count = min(SPAN, width - x);
    Edges edges = EDGES;
    BEGIN_STORE
    BEGIN_ROWS(source)
    PER_SPAN(LOADED, values[REACH + !COOPERATIVE * LANES]) = {0};
    KEEP_WEIGHTS

#if DOWNWARD == ROWS_KEPT
    EACH_SHORT_ROW(COOPERATIVE ? ROWS : min(ROWS, rows - top), EMIT(r, x, top + r, count, SHORT_TOTAL))

#elif DOWNWARD == ROWS_ACCUMULATED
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
    END_STORE(corner.x, corner.x + min(GROUP_X * SPAN, width - corner.x), top)
}
