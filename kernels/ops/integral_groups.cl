// The integral image for devices whose work-groups cooperate.
//
// The image is cut into bands of ROWS rows. `sum_above` finds each column's sum above each band.
// `scan_bands` then finishes a band on its own, so the output is written once and never read.
//
// SRC, SUM, DST: the types of a channel, a running sum and a result. TERM(v): what is summed.
// Columns here are channels: `width` is cols * CN.

#define SRC4 JOIN(SRC, 4)
#define SUM4 JOIN(SUM, 4)

INLINE SUM4 terms4(SRC4 values) {
    SUM4 wide = CONVERT(SUM4)(values);
    return TERM(wide);
}

// Four columns of one whole band.
INLINE SUM4 sum_band(INPUT(src), int x, int y, int width) {
    SUM4 sum = 0;
    if (x + 4 + (SRC_SIZE == 1 ? 3 : 0) <= width) {
        UNROLL for (int r = 0; r < ROWS; ++r) {
            __global const SRC* at = ROW(const SRC, src, y + r) + x;
#if SRC_SIZE == 1
            sum += terms4(JOIN(as_, SRC4)(load_bytes4((__global const uchar*)at)));
#else
            sum += terms4(vload4(0, at));
#endif
        }
    } else {
        int4 xs = min(x + (int4)(0, 1, 2, 3), width - 1);
        UNROLL for (int r = 0; r < ROWS; ++r) {
            __global const SRC* row = ROW(const SRC, src, y + r);
            sum += terms4((SRC4)(row[xs.s0], row[xs.s1], row[xs.s2], row[xs.s3]));
        }
    }
    return sum;
}

// Row b of `above` gets the sums of bands 0 to b. A work-group takes a strip of the full height.
__kernel GROUP_SIZE(ACROSS, DOWN)
void sum_above(INPUT(src), int width, __global SUM4* above, int above_quads, int bands) {
    __local SUM4 carries[DOWN][ACROSS];
    int across = get_local_id(0), down = get_local_id(1), quad = get_global_id(0);
    int share = (bands + DOWN - 1) / DOWN;
    int first = down * share, end = quad < above_quads ? min(first + share, bands) : 0;

    SUM4 sum = 0;
    for (int band = first; band < end; ++band) {
        sum += sum_band(src, src_step, src_offset, 4 * quad, band * ROWS, width);
        if (band + 1 < end) above[band * above_quads + quad] = sum;
    }
    carries[down][across] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int column = down * ACROSS + across; column < 4 * ACROSS; column += ACROSS * DOWN) {
        __local SUM* cell = (__local SUM*)carries + column;
        SUM carry = 0;
        UNROLL for (int d = 0; d < DOWN; ++d) {
            SUM own = cell[d * 4 * ACROSS];
            cell[d * 4 * ACROSS] = carry;
            carry += own;
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    SUM4 carry = carries[down][across];
    for (int band = first; band < end; ++band) {
        __global SUM4* at = above + (band * above_quads + quad);
        *at = carry + (band + 1 < end ? *at : sum);
    }
}

// A tile is ROWS by TILE columns. Each of its rows is RUNS runs of RUN columns, one per work-item.
#define TILE (ITEMS * COLUMNS)
#define RUNS (ITEMS / ROWS)
#define RUN (ROWS * COLUMNS)

// A work-group walks along one band, a tile at a time: down the columns, then along the rows.
__kernel GROUP_SIZE(ITEMS, 1)
void scan_bands(INPUT(src), int width, __global const SUM* restrict above, int above_quads,
                OUTPUT(dst), int rows) {
    // The odd lengths keep neighbouring work-items in different banks.
    __local SUM tile[ROWS][RUNS][RUN + 1];
    __local SUM before[ROWS][RUNS * CN + 1];
    int item = get_local_id(0), band = get_group_id(0), top = band * ROWS;
    int height = min(ROWS, rows - top);
    above += (band - 1) * 4 * above_quads;

    for (int i = item; i < (height + 1) * CN; i += ITEMS)
        if (i >= CN || band == 0) ROW(DST, dst, top + i / CN)[i % CN] = 0;

    // The next tile's values are fetched while this one is scanned.
    SRC values[COLUMNS][ROWS];
    SUM starts[COLUMNS];
#define FETCH(left)                                                            \
    UNROLL for (int c = 0; c < COLUMNS; ++c) {                                 \
        int x = min(left + c * ITEMS + item, width - 1);                       \
        starts[c] = band ? above[x] : 0;                                       \
        UNROLL for (int r = 0; r < ROWS; ++r)                                  \
            values[c][r] = ROW(const SRC, src, top + min(r, height - 1))[x];   \
    }
    FETCH(0)

    SUM row_carry = 0;
    for (int left = 0; left < width; left += TILE) {
        UNROLL for (int c = 0; c < COLUMNS; ++c) {
            uint column = c * ITEMS + item;
            SUM sum = starts[c];
            UNROLL for (int r = 0; r < ROWS; ++r) {
                SUM value = values[c][r];
                tile[r][column / RUN][column % RUN] = sum += TERM(value);
            }
        }
        if (left + TILE < width) FETCH(left + TILE)
        barrier(CLK_LOCAL_MEM_FENCE);

        __local SUM* run = tile[item / RUNS][item % RUNS];
        UNROLL for (int channel = 0; channel < CN; ++channel) {
            SUM sum = run[channel];
            UNROLL for (int i = channel + CN; i < RUN; i += CN) run[i] = sum += run[i];
            before[item / RUNS][item % RUNS * CN + channel] = sum;
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        if (item < ROWS * CN) {
            __local SUM* totals = &before[item / CN][item % CN];
            UNROLL for (int i = 0; i < RUNS * CN; i += CN) {
                SUM own = totals[i];
                totals[i] = row_carry;
                row_carry += own;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);

        UNROLL for (int c = 0; c < COLUMNS; ++c) {
            uint column = c * ITEMS + item;
            int x = left + column + CN;
            if (x < width + CN) {
                if (band == 0) ROW(DST, dst, 0)[x] = 0;
                UNROLL for (int r = 0; r < ROWS; ++r) {
                    SUM sum = tile[r][column / RUN][column % RUN] + before[r][column / RUN * CN + column % CN];
                    if (r < height) ROW(DST, dst, top + r + 1)[x] = (DST)sum;
                }
            }
        }
    }
}
