// What a window sees past the edges of its source. Columns here are channels.
//
// Expects `row_loops.cl`, and:
//   SRC, CN       the type and the channels that the window sees
//   IS_CONSTANT   whether the border is a value, rather than pixels of the image
//   HAS_BEFORE    whether the chain `before` makes those pixels from the source's

typedef JOIN(SRC, 4) Fill;

// `bounds` holds the left, top, right and bottom of the pixels that exist, relative to the origin.
typedef struct {
    int4 bounds;
    int border;
    Fill fill;
#if HAS_BEFORE
    __global const uchar* table;
    const before_Numbers* numbers;
#endif
} Edges;

// A chain `before` makes each value, as it is loaded, from RAW_CN values of type RAW.
#if HAS_BEFORE
typedef before_In0 RAW;
#define RAW_CN before_CN0
#define BEFORE_INPUT CHAIN_INPUT(before)
#define EDGES {bounds, border, fill, before_table, &before_numbers}
#else
typedef SRC RAW;
#define RAW_CN 1
#define BEFORE_INPUT
#define EDGES {bounds, border, fill}
#endif

INLINE SRC value_of(const RAW* raw, const Edges* edges) {
#if HAS_BEFORE
    SRC value;
    before(raw, &value, edges->table, edges->numbers);
    return value;
#else
    return *raw;
#endif
}

INLINE SRC value_at(__global const uchar* src, const Edges* edges, int offset, long column) {
    RAW raw[RAW_CN];
    UNROLL for (int c = 0; c < RAW_CN; ++c) raw[c] = ((__global const RAW*)(src + offset))[column * RAW_CN + c];
    return value_of(raw, edges);
}

#define stand_in(at, first, end, border) find_stand_in(at, first, end, border, IS_CONSTANT)

// Channels of columns as far left as the largest window reaches.
INLINE int channel_of(int x) { return (uint)(x + CN * 2048) % CN; }

// The offset of the row that stands in for y.
INLINE int row_offset(TAKE_INPUT(src), const Edges* edges, int y) {
    y = stand_in(y, edges->bounds.s1, edges->bounds.s3, edges->border);
    return IS_CONSTANT && y == OUTSIDE ? OUTSIDE : OFFSET(src, y);
}

INLINE int column_for(const Edges* edges, int x) {
    int channel = channel_of(x);
    int pixel = stand_in((x - channel) / CN, edges->bounds.s0, edges->bounds.s2, edges->border);
    return IS_CONSTANT && pixel == OUTSIDE ? OUTSIDE : pixel * CN + channel;
}

// The value at any column of the row at `offset`.
INLINE SRC bordered(__global const uchar* src, const Edges* edges, int offset, int x) {
    int column = column_for(edges, x);
    if (IS_CONSTANT && (offset == OUTSIDE || column == OUTSIDE)) return LANE(edges->fill, channel_of(x));
    return value_at(src, edges, offset, column);
}

// The arguments that every window kernel starts with.
#define WINDOW_INPUT INPUT(src), int4 bounds, int border, Fill fill BEFORE_INPUT

// For a CPU's thread: `count` values of the row at `offset`, from column `left` on.
INLINE void copy_bordered(SRC* values, __global const uchar* src, const Edges* edges, int offset, int left, int count) {
    bool is_outside = IS_CONSTANT && offset == OUTSIDE;
    int first = is_outside ? 0 : clamp(edges->bounds.s0 * CN - left, 0, count);
    int end = is_outside ? 0 : clamp(edges->bounds.s2 * CN - left, first, count);
#if HAS_BEFORE
    EACH(i, 0, end - first) (values + first)[i] = value_at(src, edges, offset, (long)(left + first) + i);
#else
    for (long i = first; i < end; ++i) values[i] = value_at(src, edges, offset, left + i);
#endif
    for (int i = first ? 0 : end; i < count; i = i + 1 == first ? end : i + 1)
        values[i] = bordered(src, edges, offset, left + i);
}
