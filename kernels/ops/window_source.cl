// The load step of `window`. `load_row` gives the REACH values of a work-item's row j, from BEFORE
// left of its span, with the border in place. Columns here are channels.

#define BEFORE (AX * CN)
#define AFTER ((KX - 1 - AX) * CN)
#define REACH (BEFORE + SPAN + AFTER)

#if PAIRED
typedef uint LOADED;
#else
typedef SRC LOADED;
#endif

#if COOPERATIVE

// A work-group copies its source into a tile in local memory, in chunks of whole words, and then
// mends the few values that lie past an edge. What follows knows nothing of edges or alignment.
#define CHUNK (SIZE(CHUNK_WORDS) / SIZE(SRC))
#define LEFT_CHUNKS DIVIDE_UP(BEFORE, CHUNK)
#define TILE_CHUNKS (LEFT_CHUNKS + GROUP_X * SPAN / CHUNK + DIVIDE_UP(AFTER, CHUNK))
#define TILE_ROWS (GROUP_Y * ROWS + KY - 1)
#define ITEMS (GROUP_X * GROUP_Y)

typedef union {
    CHUNK_WORDS whole;
    uint words[SIZE(CHUNK_WORDS) / 4];
    SRC at[CHUNK];
} Chunk;

typedef __local const CHUNK_WORDS* Rows;

// Each work-item takes one chunk of every few rows, and asks for a batch of them before it needs any.
INLINE void copy_chunks(__local CHUNK_WORDS* tile, __local const int* offsets, TAKE_INPUT(src), const Edges* edges,
                        int left, uint item) {
    enum {
        ACROSS = LESSER(TILE_CHUNKS, ITEMS),
        DOWN = ITEMS / ACROSS,
        ROUNDS = DIVIDE_UP(TILE_ROWS, DOWN),
        WORDS = SPAN_WORDS(RAW, CHUNK * RAW_CN, 0),
        BATCH = DIVIDE_UP(ROUNDS, DIVIDE_UP(ROUNDS * WORDS, 40))
    };
    if (item >= ACROSS * DOWN) return;
    for (int chunk = item % ACROSS; chunk < TILE_CHUNKS; chunk += ITEMS) {
        int x = left + chunk * CHUNK;
        Chunk fill;
        UNROLL for (int i = 0; i < CHUNK; ++i) fill.at[i] = LANE(edges->fill, channel_of(x + i % CN));
        for (int round = 0; round < ROUNDS; round += BATCH) {
            uint words[BATCH][WORDS + 1], at[BATCH];
#define ROW_OF(n) ((round + (n)) * DOWN + item / ACROSS)
#define OFFSET_OF(n) offsets[min(ROW_OF(n), (uint)TILE_ROWS - 1)]
            UNROLL for (int n = 0; n < BATCH; ++n) {
                at[n] = (uint)OFFSET_OF(n) + x * RAW_CN * SIZE(RAW);
                FETCH(words[n], uint, WORDS, 0, src, at[n], SRC_ALIGNMENT, true)
            }
            UNROLL for (int n = 0; n < BATCH; ++n) {
                Chunk read;
#if HAS_BEFORE
                RAW raw[CHUNK * RAW_CN];
                UNPACK(raw, words[n], RAW, CHUNK * RAW_CN, 0, at[n], SRC_ALIGNMENT)
                UNROLL for (int i = 0; i < CHUNK; ++i) read.at[i] = value_of(raw + i * RAW_CN, edges);
#else
                UNPACK(read.words, words[n], uint, WORDS, 0, at[n], SRC_ALIGNMENT)
#endif
                if (IS_CONSTANT && OFFSET_OF(n) == OUTSIDE) read = fill;
                if (ROW_OF(n) < TILE_ROWS) tile[ROW_OF(n) * TILE_CHUNKS + chunk] = read.whole;
            }
        }
    }
}

// Of the columns from `first` to `end`, replaces those that do not exist. What stands in for them
// is nearly always in the tile.
INLINE void mend(__local SRC* tile, __local const int* offsets, __global const uchar* src, const Edges* edges,
                 int left, int first, int end, uint item) {
    int real_first = max(edges->bounds.s0 * CN, first), real_end = min(edges->bounds.s2 * CN, end);
    int on_left = real_first - first, missing = on_left + end - real_end;
    for (uint i = item; i < missing * TILE_ROWS; i += ITEMS) {
        int j = i % TILE_ROWS, n = i / TILE_ROWS, x = n < on_left ? first + n : real_end + n - on_left;
        int column = column_for(edges, x);
        __local SRC* row = tile + j * TILE_CHUNKS * CHUNK;
        row[x - left] = real_first <= column && column < real_end ? row[column - left] : bordered(src, edges, offsets[j], x);
    }
}

INLINE Rows fill_tile(__local CHUNK_WORDS* tile, __local int* offsets, TAKE_INPUT(src), const Edges* edges, int width) {
    uint item = (int)get_local_id(1) * GROUP_X + (int)get_local_id(0);
    int own = (int)get_group_id(0) * GROUP_X * SPAN, left = own - LEFT_CHUNKS * CHUNK;
    int top = (int)get_group_id(1) * GROUP_Y * ROWS - AY;
    for (int j = item; j < TILE_ROWS; j += ITEMS) offsets[j] = row_offset(PASS_INPUT(src), edges, top + j);
    barrier(CLK_LOCAL_MEM_FENCE);
    copy_chunks(tile, offsets, PASS_INPUT(src), edges, left, item);
    barrier(CLK_LOCAL_MEM_FENCE);
#if KX > 1
    mend((__local SRC*)tile, offsets, src, edges, left, own - BEFORE, own + min(GROUP_X * SPAN, width - own) + AFTER, item);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return tile + (int)get_local_id(1) * ROWS * TILE_CHUNKS;
}

#define BEGIN_ROWS(rows)                                \
    __local CHUNK_WORDS tile[TILE_ROWS * TILE_CHUNKS];  \
    __local int offsets[TILE_ROWS];                     \
    Rows rows = fill_tile(tile, offsets, PASS_INPUT(src), &edges, width);

INLINE void load_row(LOADED* values, Rows rows, int j) {
    enum { SKIP = LEFT_CHUNKS * CHUNK - BEFORE };
    Rows row = rows + j * TILE_CHUNKS;
    if (SPAN < CHUNK) {
        UNROLL for (int i = 0; i < REACH; ++i) values[i] = ((__local const SRC*)row)[(int)get_local_id(0) * SPAN + SKIP + i];
        return;
    }
    Chunk chunks[DIVIDE_UP(SKIP + REACH, CHUNK)];
    UNROLL for (int n = 0; n < DIVIDE_UP(SKIP + REACH, CHUNK); ++n) chunks[n].whole = row[(int)get_local_id(0) + n];
#if PAIRED
#define WORD_WITH(i) chunks[(i) / CHUNK].words[(i) % CHUNK / 4]
    UNROLL for (int i = SKIP; i < SKIP + REACH - 2; ++i)
        values[i - SKIP] = straddle(WORD_WITH(i), WORD_WITH(i + 2), i % 4) & 0x00ff00ff;
#else
    UNROLL for (int i = SKIP; i < SKIP + REACH; ++i) values[i - SKIP] = chunks[i / CHUNK].at[i % CHUNK];
#endif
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

INLINE void load_row(LOADED* values, Rows rows, int j) {
    int offset = row_offset(rows.src, rows.src_step, rows.src_offset, 0, rows.edges, rows.top + j);
    copy_bordered(values, rows.src, rows.edges, offset, rows.left, rows.reach);
#if HAS_BEFORE && (defined __x86_64__ || defined __aarch64__)
    // The next row arrives while the window works on this one. A prefetch cannot fault.
    __global const uchar* next = rows.src + ((long)offset + rows.src_step + rows.left * RAW_CN * SIZE(RAW));
    for (int at = 0; at < rows.reach * RAW_CN * SIZE(RAW); at += 64) __builtin_prefetch((const void*)(size_t)(next + at));
#endif
}

#endif
