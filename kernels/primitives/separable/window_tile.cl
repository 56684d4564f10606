// A work-group copies its source into its tile, and then mends the few values that lie past an
// edge. What follows knows nothing of edges or alignment. Columns here are channels.
//
// Expects `source_rows.cl`, and SRC_ALIGNMENT, which every chunk of the source has.

#define ITEMS (GROUP_X * GROUP_Y)
#define ITEM ((int)get_local_id(1) * GROUP_X + (int)get_local_id(0))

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

// For the results from `corner` on.
INLINE Rows fill_tile(__local CHUNK_WORDS* tile, __local int* offsets, TAKE_INPUT(src), const Edges* edges,
                      int2 corner, int width) {
    uint item = ITEM;
    int own = corner.x, left = own - LEFT_CHUNKS * CHUNK, top = corner.y - AY;
    for (int j = item; j < TILE_ROWS; j += ITEMS) offsets[j] = row_offset(PASS_INPUT(src), edges, top + j);
    barrier(CLK_LOCAL_MEM_FENCE);
    copy_chunks(tile, offsets, PASS_INPUT(src), edges, left, item);
    barrier(CLK_LOCAL_MEM_FENCE);
#if KX > 1
    mend((__local SRC*)tile, offsets, src, edges, left, max(own, 0) - BEFORE, own + min(GROUP_X * SPAN, width - own) + AFTER, item);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return OWN_ROWS(tile);
}

#define BEGIN_ROWS(rows)                                \
    __local CHUNK_WORDS tile[TILE_ROWS * TILE_CHUNKS];  \
    __local int offsets[TILE_ROWS];                     \
    Rows rows = fill_tile(tile, offsets, PASS_INPUT(src), &edges, corner, width);
