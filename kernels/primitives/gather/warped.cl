// The sampler for places that may lie anywhere. It rounds as `cv::remap` does in OpenCV 4.
//
// It expects taps.cl, stand_in.cl, and:
//   PLACE           a call that gives, from `x`, `y`, `table` and `numbers`, the column of a place
//                   if `axis` is 0 and otherwise its row, with FRACTION_BITS
//   NUMBERS         the declaration of those numbers
//   IS_CONSTANT     the border is `fill`
//   IS_TRANSPARENT  so is any result that would touch the border
//   KEEPS_PIXELS    but such a result comes from the image `previous`
//   TILE_QUADS      the runs of four PACKED pixels that a work-group may hold, if any
//   ALIGNMENT       4 if the source's rows start on whole words, and otherwise 1

#define ONE_PIXEL (1 << FRACTION_BITS)

typedef struct {
    NUMBERS
    SRC fill[32 / sizeof(SRC)];
    int cols, rows, border, unused;
} Warp;

#define SAMPLER_INPUT , Warp warp, __global const uchar* restrict table, INPUT(previous)
#define TAKE_SAMPLER_INPUT , const Warp* warp, __global const uchar* table, TAKE_INPUT(previous)
#define PASS_SAMPLER_INPUT , &warp, table, PASS_INPUT(previous)

// Work-items past the result's edge repeat it.
INLINE int place_of(int x, int y, const int axis, Share share, const Warp* warp, __global const uchar* table) {
    if (COOPERATIVE) x = min(x, share.cols - 1), y = min(y, share.rows - 1);
    return PLACE;
}

// The pixels of a slanted row lie in many cache lines, and bytes are slow to pick out of those.
// So a work-group first copies the rectangle around its corners' places, a word for each pixel.
// Whatever falls outside this tile is read from the source.
typedef struct {
    // Its corner, the columns and rows at which a result's taps can start, and its width in quads.
    int left, top, cols, rows, quads;
    // 2^20 / quads, rounded up.
    uint inverse;
} Tile;

typedef Tile Sampler;

typedef struct {
    uint4 quads[GREATER(TILE_QUADS, 1)];
    Tile tile;
} Common;

// It has no rows if it would not fit.
INLINE Tile find_tile(Share share, const Warp* warp, __global const uchar* table) {
    int least[2] = {INT_MAX, INT_MAX}, most[2] = {0, 0};
    UNROLL for (int corner = 0; corner < 4; ++corner) {
        int x = share.left + corner % 2 * (BLOCK_X - 1), y = share.top + corner / 2 * (BLOCK_Y - 1);
        UNROLL for (int axis = 0; axis < 2; ++axis) {
            int pixel = place_of(x, y, axis, share, warp, table) >> FRACTION_BITS;
            least[axis] = min(least[axis], pixel), most[axis] = max(most[axis], pixel);
        }
    }
    int left = max(least[0], 0) & ~3, top = max(least[1], 0);
    // The words of each quad lie within its row.
    int quads = min((most[0] + 5) >> 2, (warp->cols >> 2) - (ALIGNMENT < 4)) - (left >> 2);
    int rows = min(most[1] + 1, warp->rows - 1) - top;
    // The inverse is exact for up to 256 quads a row, and 4096 in all.
    bool fits = quads > 0 && quads <= 256 && rows > 0 && quads * (rows + 1) <= TILE_QUADS;
    return fits ? (Tile){left, top, quads * 4 - 1, rows, quads, (1u << 20) / quads + 1} : (Tile){0};
}

// The loads of this many quads wait together.
#define BATCH 3

INLINE void fill_tile(__local uint4* quads, Tile tile, TAKE_INPUT(src)) {
    uint count = tile.quads * (tile.rows + 1);
    uint corner = OFFSET(src, tile.top) + tile.left * CN, gap = src_place.s0 - tile.quads * 4 * CN;
    PRAGMA(unroll 1) for (uint first = item_number(); first < count; first += BATCH * GROUP_X * GROUP_Y) {
        uint4 batch[BATCH];
        UNROLL for (int k = 0; k < BATCH; ++k) {
            uint i = min(first + k * GROUP_X * GROUP_Y, count - 1), words[CN + 1] = {0}, pixels[4];
            uint offset = corner + i * 4 * CN + (i * tile.inverse >> 20) * gap;
            __global const uint* from = (__global const uint*)(src + (offset & ~3));
            UNROLL for (int w = 0; w < CN; ++w) words[w] = ALIGNMENT < 4 ? straddle(from[w], from[w + 1], offset & 3) : from[w];
            UNROLL for (int p = 0; p < 4; ++p) pixels[p] = straddle(words[p * CN / 4], words[p * CN / 4 + 1], p * CN % 4);
            batch[k] = (uint4)(pixels[0], pixels[1], pixels[2], pixels[3]);
        }
        UNROLL for (int k = 0; k < BATCH; ++k)
            if (first + k * GROUP_X * GROUP_Y < count) quads[first + k * GROUP_X * GROUP_Y] = batch[k];
    }
}

INLINE void start_sampler(Tile* tile, __local Common* common, Share share, TAKE_INPUT(src) TAKE_SAMPLER_INPUT) {
#if TILE_QUADS
    if (item_number() == 0) common->tile = find_tile(share, warp, table);
    barrier(CLK_LOCAL_MEM_FENCE);
    *tile = common->tile;
    fill_tile(common->quads, *tile, PASS_INPUT(src));
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
}

// The values of the right pixels start at `right`.
INLINE void mix_pixel(SRC* pixel, Pair upper, Pair lower, const int right, int place_x, int place_y) {
#pragma OPENCL FP_CONTRACT OFF
    int across = place_x & (ONE_PIXEL - 1), down = place_y & (ONE_PIXEL - 1);
    int both = across * down, only_across = across * ONE_PIXEL - both, only_down = down * ONE_PIXEL - both;
    int neither = ONE_PIXEL * (ONE_PIXEL - down) - only_across;
    UNROLL for (int c = 0; c < CN; ++c) {
#define WEIGHED(unit)                                                             \
    (tap(upper, c) * (neither * unit) + tap(upper, right + c) * (only_across * unit) + \
     tap(lower, c) * (only_down * unit) + tap(lower, right + c) * (both * unit))
#if PACKED
        pixel[c] = (WEIGHED(1) + ONE_PIXEL * ONE_PIXEL / 2) >> 2 * FRACTION_BITS;
#elif LINEAR
        pixel[c] = SATURATE(float, SRC, WEIGHED((1.0f / (ONE_PIXEL * ONE_PIXEL))));
#else
        pixel[c] = tap(upper, c);
#endif
    }
}

INLINE uint offset_of(int place_x, int place_y, int4 src_place) {
    return (uint)src_place.s1 + (uint)(place_y >> FRACTION_BITS) * src_place.s0 + (uint)(place_x >> FRACTION_BITS) * PIXEL_BYTES;
}

INLINE bool is_inside(int place_x, int place_y, const Warp* warp) {
    return ((uint)(place_x >> FRACTION_BITS) < (uint)(warp->cols - LINEAR)) &
           ((uint)(place_y >> FRACTION_BITS) < (uint)(warp->rows - LINEAR));
}

// Whether `read_pair` can read both rows.
INLINE bool is_plain(int place_x, int place_y, const Warp* warp, int4 src_place) {
    int furthest = LAST_BYTE(src) - src_place.s0 - PAIR_REACH;
    return is_inside(place_x, place_y, warp) & (!PACKED | ((int)offset_of(place_x, place_y, src_place) <= furthest));
}

// The taps of any place. For the result at (x, y) they may be one given pixel, which takes all the
// weight: the place is then changed.
INLINE void read_bordered(Pair* upper, Pair* lower, int* place_x, int* place_y, int x, int y, Share share,
                          TAKE_INPUT(src) TAKE_SAMPLER_INPUT) {
    // OpenCV keeps places in shorts.
    int column = clamp(*place_x >> FRACTION_BITS, SHRT_MIN, SHRT_MAX), row = clamp(*place_y >> FRACTION_BITS, SHRT_MIN, SHRT_MAX);
    bool touches_source = column >= -LINEAR && column < warp->cols && row >= -LINEAR && row < warp->rows;
    Pair pairs[2] = {0};
    if (IS_TRANSPARENT ? !is_inside(*place_x, *place_y, warp) : IS_CONSTANT && !touches_source) {
        bool keeps = KEEPS_PIXELS && x < share.cols && y < share.rows;
        UNROLL for (int c = 0; c < CN; ++c)
            pairs[0] = with_tap(pairs[0], c, keeps ? ROW(const SRC, previous, y)[x * CN + c] : warp->fill[c]);
        *place_x = *place_y = 0;
    } else {
        UNROLL for (int i = 0; i < (LINEAR ? 4 : 1); ++i) {
            int from_x = find_stand_in(column + i % 2, 0, warp->cols, warp->border, IS_CONSTANT);
            int from_y = find_stand_in(row + i / 2, 0, warp->rows, warp->border, IS_CONSTANT);
            bool is_border = IS_CONSTANT && (from_x == OUTSIDE || from_y == OUTSIDE);
            UNROLL for (int c = 0; c < CN; ++c) {
                // With no branch between them, a GPU's loads wait together.
                SRC value = ROW(const SRC, src, GREATER(from_y, 0))[GREATER(from_x, 0) * CN + c];
                pairs[i / 2] = with_tap(pairs[i / 2], i % 2 * CN + c, is_border ? warp->fill[c] : value);
            }
        }
    }
    *upper = pairs[0], *lower = pairs[1];
}

INLINE void sample(SRC* values, const Tile* tile, __local const Common* common, Share share, int y,
                   TAKE_INPUT(src) TAKE_SAMPLER_INPUT) {
    int xs[PIXELS], ys[PIXELS];
    EACH_PAIR(i, share.count) {
        xs[i] = place_of(share.x + i * GROUP_X, y, 0, share, warp, table);
        ys[i] = place_of(share.x + i * GROUP_X, y, 1, share, warp, table);
    }
#if TILE_QUADS
    uint columns[PIXELS], rows[PIXELS];
    bool is_in_tile = true;
    EACH_READ(i, share.count) {
        columns[i] = (xs[i] >> FRACTION_BITS) - tile->left, rows[i] = (ys[i] >> FRACTION_BITS) - tile->top;
        is_in_tile &= (columns[i] < (uint)tile->cols) & (rows[i] < (uint)tile->rows);
    }
    if (is_in_tile) {
        EACH_READ(i, share.count) {
            __local const uint* above = (__local const uint*)(common->quads + rows[i] * tile->quads) + columns[i];
            __local const uint* below = above + 4 * tile->quads;
            mix_pixel(values + i * CN, upsample(above[1], above[0]), upsample(below[1], below[0]), 4, xs[i], ys[i]);
        }
        return;
    }
#endif
    bool are_plain = true;
    EACH_PAIR(i, share.count) are_plain &= is_plain(xs[i], ys[i], warp, src_place);
    Pair upper[PIXELS], lower[PIXELS];
#define READ_PLAIN(i)                                                      \
    upper[i] = read_pair(src, offset_of(xs[i], ys[i], src_place)), \
    lower[i] = read_pair(src, offset_of(xs[i], ys[i], src_place) + LINEAR * src_place.s0)
    if (are_plain) {
        EACH_READ(i, share.count) READ_PLAIN(i);
    } else {
        EACH_READ(i, share.count) {
            if (!COOPERATIVE && is_plain(xs[i], ys[i], warp, src_place)) READ_PLAIN(i);
            else read_bordered(upper + i, lower + i, xs + i, ys + i, share.x + i * GROUP_X, y, share, PASS_INPUT(src), warp, table, PASS_INPUT(previous));
        }
    }
    EACH_PAIR(i, share.count) mix_pixel(values + i * CN, upper[i], lower[i], CN, xs[i], ys[i]);
}
