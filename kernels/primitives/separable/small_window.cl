// A wide window in one launch, for an image so small that a second would cost more than the
// arithmetic that it saves. Columns here are channels, so taps are CN apart.
//
// A work-item first combines one column downward, for each of its group's GROUP_Y rows. It then
// combines those totals across, for four values of one row. Only the first MAKERS of a row do that.
//
// Expects `window_steps.cl`, KX, KY, AX, AY, GROUP_X, GROUP_Y, MAKERS, and whether taps are WEIGHTED.

#define HALO ((KX - 1) * CN)
#define QUADS (MAKERS + DIVIDE_UP(HALO, 4))
#define SOURCE_ROWS (GROUP_Y + KY - 1)
#define SUM4 JOIN(SUM, 4)

// Adds `value` to `total` if it is one of the `taps`. All but `value` is known when compiling.
#define ADD_TAP(total, value, tap, taps, weights)                      \
    if (0 <= (tap) && (tap) < (taps)) {                                \
        SUM term = WEIGHTED ? (value) * (SUM)(weights)[tap] : (value); \
        total = (tap) == 0 ? term : COMBINE(total, term);              \
    }

__kernel GROUP_SIZE(GROUP_X, GROUP_Y) void small_window(WINDOW_INPUT, WINDOW_OUTPUT) {
    Edges edges = EDGES;
    BEGIN_STORE
    __local int offsets[SOURCE_ROWS];
    __local SUM4 columns[GROUP_Y][QUADS];
    int across = get_local_id(0), down = get_local_id(1), item = down * GROUP_X + across;
    int left = (int)get_group_id(0) * MAKERS * 4, top = (int)get_group_id(1) * GROUP_Y;
    int own = min(MAKERS * 4, width - left), x = left + across * 4, y = top + down;
    for (int j = item; j < SOURCE_ROWS; j += GROUP_X * GROUP_Y) offsets[j] = row_offset(PASS_INPUT(src), &edges, top - AY + j);
    READ_CENTRE(x, y)
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int i = item; i < own + HALO; i += GROUP_X * GROUP_Y) {
        int at = left - AX * CN + i, column = column_for(&edges, at);
        SUM totals[GROUP_Y];
        UNROLL for (int j = 0; j < SOURCE_ROWS; ++j) {
            // No load is under a condition, so they all overlap.
            bool is_outside = IS_CONSTANT && (offsets[j] == OUTSIDE || column == OUTSIDE);
            SRC value = value_at(src, &edges, is_outside ? OFFSET(src, 0) : offsets[j], is_outside ? 0 : column);
            if (is_outside) value = LANE(fill, channel_of(at));
            SUM lifted = LIFT(value);
            UNROLL for (int r = 0; r < GROUP_Y; ++r) ADD_TAP(totals[r], lifted, j - r, KY, weights + KX)
        }
        UNROLL for (int r = 0; r < GROUP_Y; ++r) ((__local SUM*)columns[r])[i] = totals[r];
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (across * 4 < own) {
        SUM totals[4];
        UNROLL for (int quad = 0; quad <= QUADS - MAKERS; ++quad) {
            SUM4 values = columns[down][across + quad];
            UNROLL for (int n = 0; n < 16; ++n) {
                int lane = n / 4, i = n % 4, distance = 4 * quad + lane - i;
                if (distance % CN == 0) ADD_TAP(totals[i], LANE(values, lane), distance / CN, KX, weights)
            }
        }
        FINISH_ROW(0, x, y, 4, totals[i])
    }
    END_STORE(left, left + own, y)
}
