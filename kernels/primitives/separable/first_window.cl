// A short window as the load step of another. Columns here are channels.
//
// The work-group computes the first window, and then the chain `between`, for the whole of the
// second window's tile. So tiles overlap, and the last work-items of each have no results.
//
// Expects what `window.cl` does, and:
//   FIRST_RESULTS(DO)        the number of each source of `between`
//   BETWEEN, BETWEEN_WORDS   the second window's SRC and CHUNK_WORDS

typedef WEIGHT FirstWeight;
typedef CHUNK_WORDS FirstWords;
enum { FIRST_ROWS = TILE_ROWS, FIRST_CHUNKS = TILE_CHUNKS };

INLINE void first_window(__local BETWEEN_WORDS* to, const int pitch, __local FirstWords* tile, __local int* offsets,
                         TAKE_INPUT(src), const Edges* edges, int2 corner, int width, __constant FirstWeight* weights,
                         AllNumbers numbers, __global const uchar* table, const between_Numbers* between_numbers) {
    Rows source = fill_tile(tile, offsets, PASS_INPUT(src), edges, corner, width);
    PER_SPAN(LOADED, values[REACH]) = {0};
    KEEP_WEIGHTS
    const int count = SPAN;
    union { BETWEEN_WORDS whole; BETWEEN at[SPAN]; } span;
    to += (int)get_local_id(1) * ROWS * pitch + (int)get_local_id(0);
    EACH_SHORT_ROW(ROWS, {
        EACH_FINISHED(count, SHORT_TOTAL, between(FIRST_RESULTS(PASS_RESULT) span.at + value, table, between_numbers);)
        to[r * pitch] = span.whole;
    })
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Gives the second window its own border around an image of `size`. `reach` holds the left, top,
// right and bottom of what it reads, and the tile holds whatever stands in for any of that.
INLINE void mend_between(__local BETWEEN* tile, const int pitch, int2 corner, int4 reach, int2 size, int border,
                         const bool is_constant, JOIN(BETWEEN, 4) fill) {
    // Oclgrind misreads a scalar beside a vector in `max`.
    int2 before = max(-reach.lo, (int2)0), missing = before + max(reach.hi - size, (int2)0), all = reach.hi - reach.lo;
    if (missing.x + missing.y == 0) return;
    int in_columns = missing.x * all.y;
    for (int i = ITEM; i < in_columns + missing.y * (all.x - missing.x); i += ITEMS) {
#define MISSING(n, axis) ((n) < before.axis ? (n) - before.axis : size.axis + (n) - before.axis)
        int x, y, j = i - in_columns;
        if (j < 0) x = MISSING(i / all.y, x), y = reach.y + i % all.y;
        else x = reach.x + before.x + j / missing.y, y = MISSING(j % missing.y, y);
        BETWEEN value = LANE(fill, channel_of(x));
        if (!is_constant) {
            int column = find_stand_in((x - channel_of(x)) / CN, 0, size.x / CN, border, false) * CN + channel_of(x);
            value = tile[(find_stand_in(y, 0, size.y, border, false) - corner.y) * pitch + column - corner.x];
        }
        tile[(y - corner.y) * pitch + x - corner.x] = value;
    }
}

// All that follows is in the second window's terms.
#define LOADED SecondLoaded
#define Chunk SecondChunk
#define Rows SecondRows
#define load_row second_load_row
#define combine_across second_combine_across
#define combine_down second_combine_down

#define GROUP_SHARE (int2)((2 * GROUP_X - TILE_CHUNKS) * SPAN, GROUP_Y * ROWS - (KY - 1))
#define FIRST_INPUT \
    , __constant FirstWeight* first_weights, AllNumbers first_numbers CHAIN_INPUT(between), int second_border, JOIN(SRC, 4) second_fill

#undef BEGIN_ROWS
#define BEGIN_ROWS(source)                                                                                       \
    __local FirstWords first_tile[FIRST_ROWS * FIRST_CHUNKS];                                                    \
    __local int offsets[FIRST_ROWS];                                                                             \
    __local CHUNK_WORDS tile[TILE_ROWS * TILE_CHUNKS];                                                           \
    int2 size = (int2)(width, rows), end = corner + min(GROUP_SHARE, size - corner);                             \
    int2 tile_corner = corner - (int2)(LEFT_CHUNKS * CHUNK, AY);                                                 \
    first_window(tile, TILE_CHUNKS, first_tile, offsets, PASS_INPUT(src), &edges, tile_corner, width,            \
                 first_weights, first_numbers, between_table, &between_numbers);                                 \
    mend_between((__local SRC*)tile, TILE_CHUNKS * CHUNK, tile_corner,                                           \
                 (int4)(corner - (int2)(BEFORE, AY), end + (int2)(AFTER, KY - 1 - AY)), size, second_border,     \
                 IS_CONSTANT, second_fill);                                                                      \
    barrier(CLK_LOCAL_MEM_FENCE);                                                                                \
    width = end.x, rows = end.y;                                                                                 \
    Rows source = OWN_ROWS(tile);
