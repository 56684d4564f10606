// Separable windows that are narrow, or one pixel wide: KX by KY, anchored at (AX, AY).
//
// A work-item makes ROWS spans of SPAN values. It combines each source row across, into ROW_SUM,
// and those rows down, into SUM. Columns here are channels, so taps are CN apart. `bounds` holds
// the left, top, right and bottom of the pixels that exist, relative to the source's origin.

#define BEFORE (AX * CN)
#define REACH (SPAN + (KX - 1) * CN)
#define GROUP_REACH (GROUP_X * SPAN + (KX - 1) * CN)
#define GROUP_ROWS (GROUP_Y * ROWS + KY - 1)

enum { CONSTANT, REPLICATE, REFLECT, WRAP, REFLECT_101 };
#define OUTSIDE INT_MIN

// The pixel in first..end that stands in for `at`, as `cv::borderInterpolate` finds it.
INLINE int stand_in(int at, int first, int end, int border) {
    if (first <= at && at < end) return at;
    if (IS_CONSTANT) return OUTSIDE;
    int length = end - first, skip = border == REFLECT_101;
    if (border == REPLICATE || length == 1) return at < first ? first : end - 1;
    int period = border == WRAP ? length : 2 * (length - skip), phase = (at - first) % period;
    if (phase < 0) phase += period;
    return first + (phase < length ? phase : period - phase - 1 + skip);
}

// Channels of columns as far left as the largest window reaches.
INLINE int channel_of(int x) { return (uint)(x + CN * 2048) % CN; }

INLINE int column_for(int x, int4 bounds, int border) {
    int channel = channel_of(x), pixel = stand_in((x - channel) / CN, bounds.s0, bounds.s2, border);
    return IS_CONSTANT && pixel == OUTSIDE ? OUTSIDE : pixel * CN + channel;
}

// Where a work-item's source values come from.
typedef struct {
    int x, top, count;
#if COOPERATIVE
    // At an edge: each column's place in its row, and each row's offset.
    int columns[REACH];
    __local const int* row_offsets;
    SRC fills[CN];
#else
    int4 bounds;
    int border;
    SRC4 fill;
#endif
} Place;

#if COOPERATIVE

#define ROW_LOOP UNROLL

INLINE void load_row(SRC* values, TAKE_INPUT(src), const Place* place, int j, const bool at_edge) {
    if (!at_edge) {
        int offset = OFFSET(src, place->top - AY + j) + place->x * SIZE(SRC);
        LOAD(values, SRC, REACH, BEFORE, src, offset, SRC_ALIGNMENT, false)
        return;
    }
    int offset = place->row_offsets[j];
    UNROLL for (int i = 0; i < REACH; ++i) {
        values[i] = place->fills[i % CN];
        if (!IS_CONSTANT || (offset != OUTSIDE && place->columns[i] != OUTSIDE))
            values[i] = *(__global const SRC*)(src + (uint)(offset + place->columns[i] * SIZE(SRC)));
    }
}

#else

#define ROW_LOOP PRAGMA(nounroll)

INLINE void load_row(SRC* values, TAKE_INPUT(src), const Place* place, int j, const bool at_edge) {
    int4 bounds = place->bounds;
    int y = stand_in(place->top - AY + j, bounds.s1, bounds.s3, place->border);
    int left = place->x - BEFORE, reach = place->count + (KX - 1) * CN;
    bool is_outside = IS_CONSTANT && y == OUTSIDE;
    int first = is_outside ? 0 : clamp(bounds.s0 * CN - left, 0, reach);
    int end = is_outside ? 0 : clamp(bounds.s2 * CN - left, first, reach);
    __global const SRC* row = ROW(const SRC, src, is_outside ? bounds.s1 : y);
    for (int i = first; i < end; ++i) values[i] = row[left + i];
    for (int i = first ? 0 : end; i < reach; i = i + 1 == first ? end : i + 1) {
        int column = is_outside ? OUTSIDE : column_for(left + i, bounds, place->border);
        values[i] = IS_CONSTANT && column == OUTSIDE ? LANE(place->fill, channel_of(left + i)) : row[column];
    }
}

#endif

// Whole vectors, so that no loop has a slow remainder. The values past `count` are junk.
#define EACH_OF(i, place) EACH(i, SPAN, DIVIDE_UP((place)->count, LANES) * LANES)

// Combines `taps` values, VALUE(0) and on. FOLD is 1 or -1 for weights that mirror with that sign.
#define TAPS(type, total, taps, VALUE, IS_WEIGHTED, FOLD, weights)                               \
    type total = !IS_WEIGHTED ? VALUE(0) : FOLD == 1 && taps % 2 ? VALUE(taps / 2) * (type)(weights)[taps / 2] : 0; \
    UNROLL for (int k = !IS_WEIGHTED; k < (FOLD ? taps / 2 : taps); ++k) {                       \
        type value = FOLD == 1 ? VALUE(k) + VALUE(taps - 1 - k) : FOLD ? VALUE(k) - VALUE(taps - 1 - k) : VALUE(k); \
        total = IS_WEIGHTED ? total + value * (type)(weights)[k] : COMBINE(total, value);        \
    }

// Source row j of the work-item's, combined across.
INLINE void combine_across(ROW_SUM* sums, SRC* values, TAKE_INPUT(src), const Place* place, int j,
                           const bool at_edge, const WEIGHT* weights) {
    load_row(values, PASS_INPUT(src), place, j, at_edge);
    EACH_OF(i, place) {
#define ACROSS(k) ((ROW_SUM)LIFT(values[i + (k) * CN]))
        TAPS(ROW_SUM, total, KX, ACROSS, WEIGHTED_X, FOLD_X, weights)
        sums[i] = total;
    }
}
#define ROW_INTO(sums, j) combine_across(sums, values, PASS_INPUT(src), place, j, at_edge, across);

#if DOWNWARD == 0
INLINE SUM combine_down(const ROW_SUM* const* kept, int i, const WEIGHT* weights) {
#define DOWN(k) ((SUM)kept[k][i])
    TAPS(SUM, total, KY, DOWN, WEIGHTED_Y, FOLD_Y, weights)
    return total;
}
#endif

INLINE void make_spans(TAKE_INPUT(src), const Place* place, const bool at_edge, STAGE, WINDOW_OUTPUT()) {
    SRC values[REACH] __attribute__((aligned(64))) = {0};
    WEIGHT across[KX];
    if (WEIGHTED_X) UNROLL for (int k = 0; k < KX; ++k) across[k] = weights[k];
    int x = place->x, top = place->top, count = place->count;

#if DOWNWARD == 0
    // A short window: the last KY rows are kept in a ring.
    ROW_SUM ring[KY][SPAN] __attribute__((aligned(64)));
    WEIGHT down[KY];
    if (WEIGHTED_Y) UNROLL for (int k = 0; k < KY; ++k) down[k] = weights[WEIGHTED_X * KX + k];
    ROW_LOOP for (int j = 0; j < (COOPERATIVE ? ROWS : min(ROWS, rows - top)) + KY - 1; ++j) {
        ROW_INTO(ring[j % KY], j)
        if (j < KY - 1) continue;
        int r = j - (KY - 1);
        const ROW_SUM* kept[KY];
        UNROLL for (int k = 0; k < KY; ++k) kept[k] = ring[(r + k) % KY];
        EMIT(r, x, top + r, count, combine_down(kept, i, down))
    }

#elif DOWNWARD == 1
    // A tall window with weights: each row is added to every total that it belongs to.
    SUM totals[ROWS][SPAN] __attribute__((aligned(64))) = {{0}};
    ROW_SUM row[SPAN] __attribute__((aligned(64)));
#define ADD_ROW(j, belongs)                                                       \
    {                                                                             \
        ROW_INTO(row, j)                                                          \
        ROW_LOOP for (int r = 0; r < ROWS; ++r) {                                 \
            if (!(belongs)) continue;                                             \
            SUM weight = weights[WEIGHTED_X * KX + j - r];                        \
            EACH_OF(i, place) totals[r][i] += row[i] * weight;                    \
        }                                                                         \
    }
    ROW_LOOP for (int j = 0; j < ROWS - 1; ++j) ADD_ROW(j, r <= j)
    PRAGMA(unroll 4) for (int j = ROWS - 1; j < KY; ++j) ADD_ROW(j, true)
    ROW_LOOP for (int j = KY; j < KY + ROWS - 1; ++j) ADD_ROW(j, j - r < KY)
    ROW_LOOP for (int r = 0; r < ROWS; ++r) EMIT(r, x, top + r, count, totals[r][i])

#else
    // A tall window without: the rows that all ROWS windows share are combined once, and the
    // rest as running totals upward and downward. Nothing is subtracted, so floats stay accurate.
    SUM upper[ROWS][SPAN] __attribute__((aligned(64))), lower[SPAN] __attribute__((aligned(64)));
    ROW_SUM row[SPAN] __attribute__((aligned(64)));
#define ADD_ROW(to, from, j)                                          \
    {                                                                 \
        ROW_INTO(row, j)                                              \
        EACH_OF(i, place) to[i] = COMBINE(from[i], (SUM)row[i]);      \
    }
    ROW_INTO(row, ROWS - 1)
    EACH_OF(i, place) upper[ROWS - 1][i] = row[i];
    PRAGMA(unroll SHARED_UNROLL) for (int j = ROWS; j < KY; ++j) ADD_ROW(upper[ROWS - 1], upper[ROWS - 1], j)
    ROW_LOOP for (int r = ROWS - 2; r >= 0; --r) ADD_ROW(upper[r], upper[r + 1], r)
    EMIT(0, x, top, count, upper[0][i])
    ROW_LOOP for (int r = 1; r < ROWS; ++r) {
        ROW_INTO(row, KY + r - 1)
        EACH_OF(i, place) lower[i] = r == 1 ? (SUM)row[i] : COMBINE(lower[i], (SUM)row[i]);
        EMIT(r, x, top + r, count, COMBINE(upper[r][i], lower[i]))
    }
#endif
}

__kernel GROUP_SIZE(GROUP_X, GROUP_Y)
void window(INPUT(src), int4 bounds, int border, SRC4 fill, WINDOW_OUTPUT(restrict)) {
    BEGIN_STORE
    Place place;
    place.x = (int)get_global_id(0) * SPAN;
    place.top = (int)get_global_id(1) * ROWS;
    place.count = min(SPAN, width - place.x);
#if COOPERATIVE
    __local int columns[GROUP_REACH], row_offsets[GROUP_ROWS];
    int left = (int)get_group_id(0) * GROUP_X * SPAN;
    int first = left - BEFORE, upmost = (int)get_group_id(1) * GROUP_Y * ROWS - AY;
    // Whole work-groups take the slower path, so that it never holds up a fast neighbour. Loads of
    // words reach up to 8 bytes further than the values do.
    bool at_edge = first - 4 < bounds.s0 * CN || first + GROUP_REACH + 8 > bounds.s2 * CN ||
                   upmost < bounds.s1 || upmost + GROUP_ROWS > bounds.s3;
    if (at_edge) {
        int item = (int)get_local_id(1) * GROUP_X + (int)get_local_id(0);
        for (int i = item; i < GROUP_REACH; i += GROUP_X * GROUP_Y) columns[i] = column_for(first + i, bounds, border);
        for (int j = item; j < GROUP_ROWS; j += GROUP_X * GROUP_Y) {
            int y = stand_in(upmost + j, bounds.s1, bounds.s3, border);
            row_offsets[j] = IS_CONSTANT && y == OUTSIDE ? OUTSIDE : OFFSET(src, y);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (!at_edge) {
        make_spans(PASS_INPUT(src), &place, false, stage, PASS_WINDOW_OUTPUT);
    } else if (place.x < width && place.top < rows) {
        UNROLL for (int i = 0; i < REACH; ++i) place.columns[i] = columns[place.x - left + i];
        UNROLL for (int c = 0; c < CN; ++c) place.fills[c] = LANE(fill, channel_of(place.x + c));
        place.row_offsets = row_offsets + (int)get_local_id(1) * ROWS;
        make_spans(PASS_INPUT(src), &place, true, stage, PASS_WINDOW_OUTPUT);
    }
    END_STORE(left, left + min(GROUP_X * SPAN, width - left), place.top)
#else
    place.bounds = bounds;
    place.border = border;
    place.fill = fill;
    make_spans(PASS_INPUT(src), &place, true, stage, PASS_WINDOW_OUTPUT);
#endif
}
