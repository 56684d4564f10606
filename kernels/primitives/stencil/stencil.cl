// Stencils of KX by KY, anchored at (AX, AY). Columns here are channels.
//
// A work-item makes ROWS spans of SPAN values, as in `window.cl`, whose loads, borders and stores
// these are. It keeps the source rows of one block of results, and calls the function for each
// column. Expects `tile.cl`, `window_tile.cl` on a GPU, and:
//
//   compute(tile, results, numbers)   the operation's function, whose numbers are of type NUMBER
//   after                             a chain from each Out to DST
//   GROUP_X, GROUP_Y                  the work-group

#define KEPT_ROWS (KY + BLOCK_ROWS - 1)
// On a CPU each has room for the junk in a last vector, and starts on a whole one.
#define KEPT_LENGTH (COOPERATIVE ? REACH : (REACH / LANES + 2) * LANES)

// The block whose source rows start at `first` in the ring.
INLINE void compute_block(Out results[BLOCK_ROWS][SPAN], LOADED ring[KEPT_ROWS][KEPT_LENGTH], int first,
                          int count, int stride, __constant NUMBER* numbers) {
    const LOADED* rows[KEPT_ROWS];
    UNROLL for (int k = 0; k < KEPT_ROWS; ++k) rows[k] = ring[(first + k) % KEPT_ROWS] + BEFORE;
    EACH_OF(i, SPAN, count) {
        Tile tile;
        tile.stride = stride;
        UNROLL for (int k = 0; k < KEPT_ROWS; ++k) tile.rows[k] = rows[k] + i;
        Out column[BLOCK_ROWS];
        compute(tile, column, numbers);
        UNROLL for (int r = 0; r < BLOCK_ROWS; ++r) results[r][i] = column[r];
    }
}

__kernel GROUP_SIZE(GROUP_X, GROUP_Y)
void stencil(WINDOW_INPUT, OUTPUT(dst), int width, int rows, __constant NUMBER* numbers CHAIN_INPUT(after)) {
    int2 corner = (int2)((int)get_group_id(0) * GROUP_X * SPAN, (int)get_group_id(1) * GROUP_Y * ROWS);
    int x = corner.x + (int)get_local_id(0) * SPAN, top = corner.y + (int)get_local_id(1) * ROWS;
    int count = min(SPAN, width - x);
    Edges edges = EDGES;
    BEGIN_STORE
    BEGIN_ROWS(source)
    PER_SPAN(LOADED, ring[KEPT_ROWS][KEPT_LENGTH]) = {{0}};
    PER_SPAN(Out, results[BLOCK_ROWS][SPAN]);

    ROW_LOOP for (int j = 0; j < ROWS + KY - 1; ++j) {
        load_row(ring[j % KEPT_ROWS], source, j);
        int first = j + 1 - KEPT_ROWS;
        if (first < 0 || first % BLOCK_ROWS) continue;
        compute_block(results, ring, first, count, TAP_STRIDE, numbers);
        ROW_LOOP for (int r = 0; r < BLOCK_ROWS; ++r) {
            int y = top + first + r;
            if (!COOPERATIVE && y >= rows) return;
            SPAN_TO_STORE(out, x, y)
            EACH(i, SPAN, count) {
                DST value;
                after(&results[r][i], &value, after_table, &after_numbers);
                out[i] = value;
            }
            PUT(out, first + r, x, y)
        }
    }
    END_STORE(corner.x, corner.x + min(GROUP_X * SPAN, width - corner.x), top)
}
