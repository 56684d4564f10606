// The integral image for devices whose work-groups cooperate.
//
// The image is cut into bands of ROWS rows. `sum_bands` finds each column's sum above each band.
// `scan_bands` then finishes a band on its own, so the output is written once and never read.
//
// SRC, COLUMN, SUM, DST: the types of a channel, a column's sum, a running sum and a result.
// TERM(v): what is summed.
// Columns here are channels: `width` is cols * CN. Those past it hold junk that is never stored.
//
// Expects those types, TERM, CN, ROWS, SRC_ALIGNMENT, and:
//   ACROSS, DOWN   the work-group of `sum_bands`
//   SHARE          the bands that each of its work-items sums at a time
//   RUNS           the work-items that scan one row
//   ALONE          whether `scan_bands` does without `sum_bands`

#define SUM4 JOIN(SUM, 4)
#define COLUMN4 JOIN(COLUMN, 4)

INLINE COLUMN4 terms4(const SRC* values) {
    COLUMN4 wide = (COLUMN4)(values[0], values[1], values[2], values[3]);
    return TERM(wide);
}

// Row b of `above` gets the sums of bands 0 to b. A work-group takes a strip of the full height,
// and each work-item four columns of SHARE bands at a time.
__kernel GROUP_SIZE(ACROSS, DOWN)
void sum_bands(INPUT(src), int width, __global COLUMN4* restrict above, int quads, int bands) {
    __local COLUMN4 carries[DOWN][ACROSS];
    int across = get_local_id(0), down = get_local_id(1), quad = get_global_id(0);
    int column = down * ACROSS + across, x = min(4 * quad, (width - 1) & ~3);
    COLUMN column_carry = 0;
    for (int round = 0; round < bands; round += DOWN * SHARE) {
        int first = round + down * SHARE;
        COLUMN4 sums[SHARE], sum = 0;
        UNROLL for (int i = 0; i < SHARE; ++i) {
            UNROLL for (int r = 0; r < ROWS; ++r) {
                SRC values[4];
                int offset = OFFSET(src, min(first + i, bands - 1) * ROWS + r) + x * SIZE(SRC);
                LOAD(values, SRC, 4, 0, src, offset, SRC_ALIGNMENT, SRC_ALIGNMENT < 4 * SIZE(SRC))
                sum += terms4(values);
            }
            sums[i] = sum;
        }
        carries[down][across] = sum;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (column < 4 * ACROSS) {
            UNROLL for (int d = 0; d < DOWN; ++d) {
                __local COLUMN* cell = (__local COLUMN*)carries[d] + column;
                COLUMN own = *cell;
                *cell = column_carry;
                column_carry += own;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int i = 0; i < SHARE; ++i)
            if (first + i < bands && quad < quads) above[(first + i) * quads + quad] = carries[down][across] + sums[i];
    }
}

// A tile is ROWS rows of RUNS runs. A run of 12 holds whole pixels of any CN, and as three
// vectors it keeps neighbouring work-items in different banks.
#define RUN 12
#define TILE (RUNS * RUN)
#define ITEMS (ROWS * RUNS)

// A work-group walks along one band, a tile at a time: along the rows, then down the columns.
// The sums above the band go in as part of its first row. In a small image it finds them ALONE.
__kernel GROUP_SIZE(ITEMS, 1)
void scan_bands(INPUT(src), int width, __global const COLUMN4* restrict above, int quads, int bands,
                OUTPUT(dst), int rows) {
    __local SUM tile[ROWS][TILE] __attribute__((aligned(32)));
    __local SUM before[ROWS][RUNS * CN + 4] __attribute__((aligned(32)));
    int item = get_local_id(0), line = item / RUNS, run = item % RUNS;
    int band = get_group_id(0), top = band * ROWS, height = min(ROWS, rows - top);

    if (band == 0)
        for (int x = item; x < width + CN; x += ITEMS) ROW(DST, dst, 0)[x] = 0;
    if (item < height * CN) ROW(DST, dst, top + 1 + item / CN)[item % CN] = 0;

    // The next tile's values are fetched while this one is scanned.
    uint words[SPAN_WORDS(SRC, RUN, 0) + 1];
    COLUMN4 starts[RUN / 4] = {(COLUMN4)0, (COLUMN4)0, (COLUMN4)0};
    int row_offset = OFFSET(src, top + min(line, height - 1));
#define FETCH_RUN(left)                                                                      \
    {                                                                                      \
        int x = (left) + run * RUN;                                                        \
        FETCH(words, SRC, RUN, 0, src, row_offset + x * SIZE(SRC), SRC_ALIGNMENT, true)    \
        if (!ALONE && line == 0 && band > 0 && x < width)                                  \
            UNROLL for (int i = 0; i < RUN / 4; ++i) starts[i] = above[(band - 1) * quads + x / 4 + i]; \
    }
    FETCH_RUN(0)

    SUM row_carry = 0;
    for (int left = 0; left < width; left += TILE) {
        SRC values[RUN];
        SUM sums[RUN];
#if ALONE
        COLUMN4 own[RUN / 4] = {(COLUMN4)0, (COLUMN4)0, (COLUMN4)0};
        PRAGMA(unroll 8) for (int y = line; y < top; y += ROWS) {
            int offset = OFFSET(src, y) + (left + run * RUN) * SIZE(SRC);
            LOAD(values, SRC, RUN, 0, src, offset, SRC_ALIGNMENT, true)
            UNROLL for (int i = 0; i < RUN / 4; ++i) own[i] += terms4(values + 4 * i);
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int i = 0; i < RUN / 4; ++i) ((__local COLUMN4*)tile[line])[run * RUN / 4 + i] = own[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (line == 0) UNROLL for (int i = 0; i < RUN / 4; ++i) {
            starts[i] = 0;
            UNROLL for (int r = 0; r < ROWS; ++r) starts[i] += ((__local COLUMN4*)tile[r])[run * RUN / 4 + i];
        }
#endif
        UNPACK(values, words, SRC, RUN, 0, row_offset, SRC_ALIGNMENT)
        UNROLL for (int i = 0; i < RUN / 4; ++i) vstore4(CONVERT(SUM4)(terms4(values + 4 * i) + starts[i]), i, sums);
        if (left + TILE < width) FETCH_RUN(left + TILE)
        UNROLL for (int i = CN; i < RUN; ++i) sums[i] += sums[i - CN];
        UNROLL for (int c = 0; c < CN; ++c) before[line][c * RUNS + run] = sums[RUN - CN + c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < ROWS * CN) {
            __local SUM4* totals = (__local SUM4*)&before[item % ROWS][item / ROWS * RUNS];
            UNROLL for (int i = 0; i < RUNS / 4; ++i) {
                SUM4 own = totals[i];
                own.s1 += own.s0, own.s2 += own.s1, own.s3 += own.s2;
                totals[i] = row_carry + (SUM4)(0, own.s012);
                row_carry += own.s3;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int i = 0; i < RUN; ++i) sums[i] += before[line][i % CN * RUNS + run];
        UNROLL for (int i = 0; i < RUN / 4; ++i) ((__local SUM4*)tile[line])[run * RUN / 4 + i] = vload4(i, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
        UNROLL for (int c = 0; c < DIVIDE_UP(RUN, ROWS); ++c) {
            int column = c * ITEMS + item;
            if (column >= TILE || left + column >= width) continue;
            SUM sum = 0;
            UNROLL for (int r = 0; r < ROWS; ++r) {
                sum += tile[r][column];
                if (r < height) ROW(DST, dst, top + 1 + r)[CN + left + column] = (DST)sum;
            }
        }
    }
}
