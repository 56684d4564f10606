// How a work-item of a window or a stencil reads its source's rows. Columns here are channels.
//
// `load_row` gives the REACH values of its row j, from BEFORE left of its span, with the border in
// place. If PAIRED, each is a word with that byte and the next but one in its halves.
//
// Expects `border.cl`, SPAN, ROWS, GROUP_X, GROUP_Y, and:
//   KX, KY, AX, AY   the frame's size and its anchor
//   CHUNK_WORDS      the type in which a GPU loads: uint, uint2 or uint4

#define BEFORE (AX * CN)
#define AFTER ((KX - 1 - AX) * CN)
#define REACH (BEFORE + SPAN + AFTER)

#if PAIRED
typedef uint LOADED;
#else
typedef SRC LOADED;
#endif

#if COOPERATIVE

// A work-group's source is a tile in local memory, made of chunks of whole words.
#define CHUNK (SIZE(CHUNK_WORDS) / SIZE(SRC))
#define LEFT_CHUNKS DIVIDE_UP(BEFORE, CHUNK)
#define TILE_CHUNKS (LEFT_CHUNKS + GROUP_X * SPAN / CHUNK + DIVIDE_UP(AFTER, CHUNK))
#define TILE_ROWS (GROUP_Y * ROWS + KY - 1)

typedef union {
    CHUNK_WORDS whole;
    uint words[SIZE(CHUNK_WORDS) / 4];
    SRC at[CHUNK];
} Chunk;

typedef __local const CHUNK_WORDS* Rows;

#define OWN_ROWS(tile) ((tile) + (int)get_local_id(1) * ROWS * TILE_CHUNKS)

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
    int4 src_place;
    const Edges* edges;
    int left, top, reach;
} Rows;

#define BEGIN_ROWS(rows) Rows rows = {PASS_INPUT(src), &edges, x - BEFORE, top - AY, BEFORE + count + AFTER};

INLINE void load_row(LOADED* values, Rows rows, int j) {
    int offset = row_offset(rows.src, rows.src_place, rows.edges, rows.top + j);
    copy_bordered(values, rows.src, rows.edges, offset, rows.left, rows.reach);
#if HAS_BEFORE && (defined __x86_64__ || defined __aarch64__)
    // The next row arrives while the window works on this one. A prefetch cannot fault.
    __global const uchar* next = rows.src + ((long)offset + rows.src_place.s0 + rows.left * RAW_CN * SIZE(RAW));
    for (int at = 0; at < rows.reach * RAW_CN * SIZE(RAW); at += 64) __builtin_prefetch((const void*)(size_t)(next + at));
#endif
}

#endif
