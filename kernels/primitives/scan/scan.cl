// Prefix scans along lines: each row, or the whole image in reading order.
//
// A line is cut into tiles, which never cross a row, and its tiles into chunks. `total_chunks`
// combines each chunk; `scan_chunks` starts each from the totals before it. Order is kept
// throughout, so COMBINE need only be associative. SUM holds a total, and IDENTITY is the empty one.
//
// Expects `store.cl`, `scan_steps.cl`, SUM, IDENTITY, and:
//   SRC, CN, SRC_ALIGNMENT   the source's type, channels and known alignment
//   PIXELS                   in one work-item's run
//   LIFT                     how a value becomes a total
//   COMMUTES                 whether COMBINE takes its totals in any order
//   EXCLUSIVE                whether a result leaves out its own value
//   COMPACTS                 whether the result is a list of places instead of totals

#define RUN (PIXELS * CN)
#define CHANNELS(c) UNROLL for (int c = 0; c < CN; ++c)

#if COOPERATIVE
#define IN_ORDER(i, count) UNROLL for (int i = 0; i < PIXELS; ++i) if (i < (count))
#else
#define IN_ORDER(i, count) for (int i = 0; i < (count); ++i)
#endif

// Replaces each work-item's total by `carry` and the totals before it, and adds all to `carry`.
INLINE void scan_group(SUM* own, SUM* carry, __local SUM (*shared)[CN][MOST_ITEMS]) {
    int item = get_local_id(0), items = get_local_size(0), side = 0;
    for (int by = 1; by < items; by *= 2, side ^= 1) {
        CHANNELS(c) shared[side][c][item] = own[c];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item >= by) CHANNELS(c) own[c] = combine(shared[side][c][item - by], own[c]);
    }
    CHANNELS(c) shared[side][c][item] = own[c];
    barrier(CLK_LOCAL_MEM_FENCE);
    CHANNELS(c) {
        own[c] = item ? combine(carry[c], shared[side][c][item - 1]) : carry[c];
        carry[c] = combine(carry[c], shared[side][c][items - 1]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

// Declares a tile's place and this work-item's `count` pixels of it, as `values`.
#define READ_TILE(tile)                                                                          \
    int y = (tile) / tiles_per_row, left = ((tile) - y * tiles_per_row) * (int)get_local_size(0) * PIXELS; \
    int x = left + (int)get_local_id(0) * PIXELS, count = min(PIXELS, cols - x);                 \
    READ(values, SRC, RUN, src, OFFSET(src, y) + min(x, cols - 1) / PIXELS * RUN * SIZE(SRC), SRC_ALIGNMENT)

#define ADD_RUN(totals) IN_ORDER(i, count) CHANNELS(c) totals[c] = combine(totals[c], LIFT(values[i * CN + c]));

// Work-group (chunk, line) has the tiles from `first` to `end`.
#define CHUNK_INPUT INPUT(src), int cols, int rows, int tiles_per_line, int tiles_per_chunk
#define BEGIN_CHUNK                                                                        \
    __local SUM shared[2][CN][MOST_ITEMS];                                                 \
    int tiles_per_row = DIVIDE_UP(cols, (int)get_local_size(0) * PIXELS);                  \
    int chunks = DIVIDE_UP(tiles_per_line, tiles_per_chunk), line = get_group_id(0) / chunks; \
    int chunk = get_group_id(0) - line * chunks;                                           \
    int first = line * tiles_per_line + chunk * tiles_per_chunk;                           \
    int end = min(first + tiles_per_chunk, (line + 1) * tiles_per_line);                   \
    SUM own[CN], carry[CN];                                                                \
    CHANNELS(c) own[c] = carry[c] = IDENTITY;

// An image of 32SC2 is aligned to its pixels, unless it was made from a buffer with another step.
INLINE void store_point(__global int* to, int x, int y) {
    if ((size_t)to % 8 == 0) *(__global int2*)to = (int2)(x, y);
    else to[0] = x, to[1] = y;
}

// The host needs a compaction's totals too.
#if COMPACTS
#define REPORT_OUTPUT , __global SUM* restrict report
#define REPORT(total) report[get_group_id(0)] = total
#else
#define REPORT_OUTPUT
#define REPORT(total) total
#endif

__kernel void total_chunks(CHUNK_INPUT, __global SUM* restrict totals REPORT_OUTPUT) {
    BEGIN_CHUNK
    for (int step = first; step < end; ++step) {
        // Backward, the tiles that the second pass starts with are still in the cache.
        int tile = COOPERATIVE && COMMUTES ? first + end - 1 - step : step;
        READ_TILE(tile)
        ADD_RUN(own)
        if (COOPERATIVE && !COMMUTES && tile + 1 < end) {
            scan_group(own, carry, shared);
            CHANNELS(c) own[c] = IDENTITY;
        }
    }
    scan_group(own, carry, shared);
    if (get_local_id(0) == 0) CHANNELS(c) totals[get_group_id(0) * CN + c] = REPORT(carry[c]);
}

__kernel void scan_chunks(CHUNK_INPUT, __global const SUM* restrict totals, OUTPUT(dst)) {
    BEGIN_STORE
    BEGIN_CHUNK
    __local ushort found[COMPACTS && COOPERATIVE ? MOST_ITEMS * PIXELS : 1];
    int share = DIVIDE_UP(chunk, (int)get_local_size(0)), width = cols * CN;
    for (int n = get_local_id(0) * share; n < min(((int)get_local_id(0) + 1) * share, chunk); ++n)
        CHANNELS(c) own[c] = combine(own[c], totals[(line * chunks + n) * CN + c]);
    if (chunks > 1) scan_group(own, carry, shared);

    CHANNELS(c) own[c] = carry[c];
    for (int tile = first; tile < end; ++tile) {
        READ_TILE(tile)
#if COOPERATIVE
        SUM tile_start = carry[0];
        CHANNELS(c) own[c] = IDENTITY;
        ADD_RUN(own)
        scan_group(own, carry, shared);
#endif
#if COMPACTS && COOPERATIVE
        // The points are gathered first, so that neighbouring work-items store neighbouring ones.
        IN_ORDER(i, count)
            if (values[i] != 0) found[own[0]++ - tile_start] = x + i - left;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int n = get_local_id(0); n < carry[0] - tile_start; n += get_local_size(0))
            store_point(ROW(int, dst, tile_start + n), left + found[n], y);
#elif COMPACTS
        IN_ORDER(i, count)
            if (values[i] != 0) store_point(ROW(int, dst, own[0]++), x + i, y);
#else
        SPAN_TO_STORE(out, x * CN, y)
        IN_ORDER(i, count) CHANNELS(c) {
            SUM before = own[c];
            own[c] = combine(before, LIFT(values[i * CN + c]));
            out[i * CN + c] = (DST)(EXCLUSIVE ? before : own[c]);
        }
        PUT(out, 0, x * CN, y)
        END_STORE(left * CN, min(left + (int)get_local_size(0) * PIXELS, cols) * CN, y)
#endif
    }
}
