// How a work-item of `window` reads its source's rows and combines them. Columns here are channels.
//
// `load_row` gives the REACH values of its row j, from BEFORE left of its span, with the border in
// place. A pass with two windows in turn has this file once for each.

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

#if COOPERATIVE
#define ROW_LOOP UNROLL
#define LONG_LOOP PRAGMA(unroll 8)
#else
#define ROW_LOOP PRAGMA(nounroll)
#define LONG_LOOP PRAGMA(nounroll)
#endif

#define PER_SPAN(type, name) type name __attribute__((aligned(64)))

// Combines `taps` values, VALUE(0) and on. FOLD is 1 or -1 for weights that mirror with that sign.
// Two floats of the source are weighted apart, since their sum could overflow.
#define TAPS(type, total, taps, VALUE, IS_WEIGHTED, FOLD, weights)                               \
    type total = !IS_WEIGHTED ? VALUE(0) : FOLD == 1 && taps % 2 ? VALUE(taps / 2) * (type)(weights)[taps / 2] : 0; \
    UNROLL for (int k = !IS_WEIGHTED; k < (FOLD ? taps / 2 : taps); ++k) {                       \
        type value = FOLD == 1 ? VALUE(k) + VALUE(taps - 1 - k) : FOLD ? VALUE(k) - VALUE(taps - 1 - k) : VALUE(k); \
        if (FOLD == 1 && (SRC)0.5f != 0) total += VALUE(k) * (type)(weights)[k], value = VALUE(taps - 1 - k);      \
        total = IS_WEIGHTED ? total + value * (type)(weights)[k] : COMBINE(total, value);        \
    }

// Each window's weights across and then down, and how they fold, as two bits for each window.
#define WEIGHTS (WEIGHTED_X * KX + WEIGHTED_Y * KY)
#define FOLD_OF(folds, w) ((folds) >> 2 * (w) & 1 ? 1 : (folds) >> 2 * (w) & 2 ? -1 : 0)

// Source row j of the work-item's, combined across for each window.
#define ROW_INTO(sums, j) combine_across(sums, values, source, j, count, TAP_STRIDE, kept_weights);

INLINE void combine_across(ROW_SUM* sums, LOADED* values, Rows source, int j, int count, int stride, const WEIGHT* weights) {
    load_row(values, source, j);
#if !COOPERATIVE && !WEIGHTED_X && KX > 11
    PER_SPAN(ROW_SUM, level[REACH + 2 * LANES]);
    BY_DOUBLING(sums, level, LIFT, values, count, stride)
#else
    EACH_OF(i, TOTALS, count) UNROLL for (int w = 0; w < WINDOWS; ++w) {
#define ACROSS(k) ((ROW_SUM)LIFT((values + (k) * stride)[VALUE_OF(i)]))
        TAPS(ROW_SUM, total, KX, ACROSS, WEIGHTED_X, FOLD_OF(FOLDS_X, w), weights + w * WEIGHTS)
        sums[w * TOTALS + i] = total;
    }
#endif
}

#if DOWNWARD == 0
INLINE SUM combine_down(const ROW_SUM* const* kept, int w, int i, const WEIGHT* weights) {
#define DOWN(k) ((SUM)kept[k][w * TOTALS + i])
    TAPS(SUM, total, KY, DOWN, WEIGHTED_Y, FOLD_OF(FOLDS_Y, w), weights + w * WEIGHTS + WEIGHTED_X * KX)
    return total;
}
#endif

#define KEEP_WEIGHTS                                                                 \
    enum { KEPT_WEIGHTS = DOWNWARD == 0 ? WINDOWS * WEIGHTS : WEIGHTED_X * KX };     \
    WEIGHT kept_weights[KEPT_WEIGHTS + 1];                                           \
    UNROLL for (int k = 0; k < KEPT_WEIGHTS; ++k) kept_weights[k] = weights[k];

// A short window: the last KY rows are kept in a ring. Runs `use` for each row r of `results`.
#define SHORT_TOTAL combine_down(kept, w, i, kept_weights)
#define EACH_SHORT_ROW(results, use)                                     \
    PER_SPAN(ROW_SUM, ring[KY][WINDOWS * TOTALS]);                       \
    ROW_LOOP for (int j = 0; j < (results) + KY - 1; ++j) {              \
        ROW_INTO(ring[j % KY], j)                                        \
        if (j < KY - 1) continue;                                        \
        int r = j - (KY - 1);                                            \
        const ROW_SUM* kept[KY];                                         \
        UNROLL for (int k = 0; k < KY; ++k) kept[k] = ring[(r + k) % KY]; \
        use                                                              \
    }
