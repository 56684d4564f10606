// The load step of `window`: source rows with their borders.
//
// `load_row` gives the REACH values of a work-item's row j, from BEFORE left of its span. Columns
// here are channels. `bounds` holds the left, top, right and bottom of the pixels that exist,
// relative to the source's origin.

#define BEFORE (AX * CN)
#define AFTER ((KX - 1 - AX) * CN)
#define REACH (BEFORE + SPAN + AFTER)

typedef struct {
    int4 bounds;
    int border;
    SRC4 fill;
} Edges;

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

// The offset of the row that stands in for y.
INLINE int row_offset(TAKE_INPUT(src), const Edges* edges, int y) {
    y = stand_in(y, edges->bounds.s1, edges->bounds.s3, edges->border);
    return IS_CONSTANT && y == OUTSIDE ? OUTSIDE : OFFSET(src, y);
}

// The value at any column of the row at `offset`.
INLINE SRC bordered(__global const uchar* src, const Edges* edges, int offset, int x) {
    int channel = channel_of(x);
    int pixel = stand_in((x - channel) / CN, edges->bounds.s0, edges->bounds.s2, edges->border);
    if (IS_CONSTANT && (offset == OUTSIDE || pixel == OUTSIDE)) return LANE(edges->fill, channel);
    return *(__global const SRC*)(src + (offset + (pixel * CN + channel) * SIZE(SRC)));
}

#if COOPERATIVE

// A work-group copies its source into a tile in local memory, in chunks of whole words, and then
// mends the few values that lie past an edge. What follows knows nothing of edges or alignment.
#define CHUNK (SIZE(CHUNK_WORDS) / SIZE(SRC))
#define LEFT_CHUNKS DIVIDE_UP(BEFORE, CHUNK)
#define OWN_CHUNKS (GROUP_X * SPAN / CHUNK)
#define TILE_CHUNKS (LEFT_CHUNKS + OWN_CHUNKS + DIVIDE_UP(AFTER, CHUNK))
#define TILE_ROWS (GROUP_Y * ROWS + KY - 1)
#define ITEMS (GROUP_X * GROUP_Y)

typedef union {
    CHUNK_WORDS whole;
    uint words[SIZE(CHUNK_WORDS) / 4];
    SRC at[CHUNK];
} Chunk;

typedef __local const CHUNK_WORDS* Rows;

// Copies `chunks` chunks of every row, with as many rows at once as there are work-items for.
INLINE void copy_chunks(__local CHUNK_WORDS* to, const int chunks, TAKE_INPUT(src), int x,
                        __local const int* offsets, uint item) {
    const int at_once = GREATER(1, ITEMS / chunks), across = LESSER(chunks, ITEMS);
    if (item >= at_once * across) return;
    for (int chunk = item % across; chunk < chunks; chunk += ITEMS) {
        PRAGMA(unroll 16) for (int round = 0; round < DIVIDE_UP(TILE_ROWS, at_once); ++round) {
            int j = round * at_once + item / across;
            if (TILE_ROWS % at_once) j = min(j, TILE_ROWS - 1);
            Chunk read;
            uint offset = (uint)offsets[j] + (x + chunk * CHUNK) * SIZE(SRC);
            LOAD(read.words, uint, SIZE(CHUNK_WORDS) / 4, 0, src, offset, SRC_ALIGNMENT, true)
            if (round * at_once + item / across < TILE_ROWS) to[j * TILE_CHUNKS + chunk] = read.whole;
        }
    }
}

// Mends `count` columns from `first` on, in every row.
INLINE void mend(__local SRC* tile, __global const uchar* src, const Edges* edges, int left, int first,
                 int count, __local const int* offsets, uint item) {
    for (uint i = item; i < count * TILE_ROWS; i += ITEMS) {
        int j = i % TILE_ROWS, column = first + i / TILE_ROWS;
        tile[j * TILE_CHUNKS * CHUNK + column] = bordered(src, edges, offsets[j], left + column);
    }
}

INLINE Rows fill_tile(__local CHUNK_WORDS* tile, __local int* offsets, TAKE_INPUT(src), const Edges* edges, int width) {
    uint item = (int)get_local_id(1) * GROUP_X + (int)get_local_id(0);
    int own = (int)get_group_id(0) * GROUP_X * SPAN, left = own - LEFT_CHUNKS * CHUNK;
    int top = (int)get_group_id(1) * GROUP_Y * ROWS - AY;
    for (int j = item; j < TILE_ROWS; j += ITEMS) offsets[j] = row_offset(PASS_INPUT(src), edges, top + j);
    barrier(CLK_LOCAL_MEM_FENCE);

    copy_chunks(tile + LEFT_CHUNKS, OWN_CHUNKS, PASS_INPUT(src), own, offsets, item);
#if AX > 0
    copy_chunks(tile, LEFT_CHUNKS, PASS_INPUT(src), left, offsets, item);
#endif
#if AFTER > 0
    copy_chunks(tile + LEFT_CHUNKS + OWN_CHUNKS, DIVIDE_UP(AFTER, CHUNK), PASS_INPUT(src), own + GROUP_X * SPAN, offsets, item);
#endif
    barrier(CLK_LOCAL_MEM_FENCE);

    // The columns that are needed, and among them those that exist.
    int first = own - BEFORE - left, end = own + min(GROUP_X * SPAN, width - own) + AFTER - left;
    int real_first = clamp(edges->bounds.s0 * CN - left, first, end);
    int real_end = clamp(edges->bounds.s2 * CN - left, real_first, end);
    __local SRC* values = (__local SRC*)tile;
    mend(values, src, edges, left, first, real_first - first, offsets, item);
    mend(values, src, edges, left, real_end, end - real_end, offsets, item);
    if (IS_CONSTANT && (top < edges->bounds.s1 || top + TILE_ROWS > edges->bounds.s3))
        for (int j = get_local_id(1); j < TILE_ROWS; j += GROUP_Y)
            if (offsets[j] == OUTSIDE)
                for (int column = real_first + get_local_id(0); column < real_end; column += GROUP_X)
                    values[j * TILE_CHUNKS * CHUNK + column] = LANE(edges->fill, channel_of(left + column));
    barrier(CLK_LOCAL_MEM_FENCE);
    return tile + (int)get_local_id(1) * ROWS * TILE_CHUNKS;
}

#define BEGIN_ROWS(rows)                                \
    __local CHUNK_WORDS tile[TILE_ROWS * TILE_CHUNKS];  \
    __local int offsets[TILE_ROWS];                     \
    Rows rows = fill_tile(tile, offsets, PASS_INPUT(src), &edges, width);

INLINE void load_row(SRC* values, Rows rows, int j) {
    enum { SKIP = LEFT_CHUNKS * CHUNK - BEFORE };
    Rows row = rows + j * TILE_CHUNKS;
    if (SPAN < CHUNK) {
        UNROLL for (int i = 0; i < REACH; ++i) values[i] = ((__local const SRC*)row)[(int)get_local_id(0) * SPAN + SKIP + i];
        return;
    }
    Chunk chunks[DIVIDE_UP(SKIP + REACH, CHUNK)];
    UNROLL for (int n = 0; n < DIVIDE_UP(SKIP + REACH, CHUNK); ++n) chunks[n].whole = row[(int)get_local_id(0) + n];
    UNROLL for (int i = 0; i < REACH; ++i) values[i] = chunks[(SKIP + i) / CHUNK].at[(SKIP + i) % CHUNK];
}

#else

// A thread copies one row at a time, and adds its border.
typedef struct {
    __global const uchar* src;
    int src_step, src_offset;
    const Edges* edges;
    int left, top, reach;
} Rows;

#define BEGIN_ROWS(rows) Rows rows = {src, src_step, src_offset, &edges, x - BEFORE, top - AY, BEFORE + count + AFTER};

INLINE void load_row(SRC* values, Rows rows, int j) {
    int offset = row_offset(rows.src, rows.src_step, rows.src_offset, 0, rows.edges, rows.top + j);
    bool is_outside = IS_CONSTANT && offset == OUTSIDE;
    int first = is_outside ? 0 : clamp(rows.edges->bounds.s0 * CN - rows.left, 0, rows.reach);
    int end = is_outside ? 0 : clamp(rows.edges->bounds.s2 * CN - rows.left, first, rows.reach);
    for (long i = first; i < end; ++i) values[i] = ((__global const SRC*)(rows.src + offset))[rows.left + i];
    for (int i = first ? 0 : end; i < rows.reach; i = i + 1 == first ? end : i + 1)
        values[i] = bordered(rows.src, rows.edges, offset, rows.left + i);
}

#endif
