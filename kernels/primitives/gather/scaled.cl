// The sampler for places whose column depends only on x, and whose row only on y. It rounds as
// `cv::resize` does, and repeats the edge.
//
// It expects taps.cl, and:
//   PLACE        a call that gives the Place of `at`, from `scale`
//   TAKES_CROPS  each image of the result has its own entry in `crops`

typedef struct {
    int x, y, cols, rows;
    // The source's pixels for one of the result's, as the bits of a double.
    long scale_x, scale_y;
} Crop;

#define SCALE_OF_1 0x3ff0000000000000L
#define SCALE_OF_2 0x4000000000000000L

#if PACKED
// With 11 fractional bits.
typedef int Weight;
INLINE Weight weight_of(float share) { return as_int(share * 2048 + FLOAT_SHIFT) - as_int(FLOAT_SHIFT); }
#else
typedef float Weight;
INLINE Weight weight_of(float share) { return share; }
#endif

// The offsets of two columns or rows, and their weights.
typedef struct __attribute__((aligned(16))) {
    int near, far;
    Weight near_weight, far_weight;
} Taps;

// OpenCV gives the edge column all the weight, but lets the edge row stand in for its neighbour.
INLINE Taps taps_for(int at, bool is_column, Crop crop, int4 src_place) {
    long scale = is_column ? crop.scale_x : crop.scale_y;
    int last = (is_column ? crop.cols : crop.rows) - 1, unit = is_column ? PIXEL_BYTES : src_place.s0;
    int first = is_column ? crop.x * PIXEL_BYTES : OFFSET(src, crop.y);
    Place place = PLACE;
    float fraction = is_column && (uint)place.pixel >= (uint)last ? 0 : place.fraction;
    int near = LESSER(GREATER(place.pixel, 0), last), far = LESSER(GREATER(place.pixel + 1, 0), last);
    return (Taps){first + near * unit, first + far * unit, weight_of(1 - fraction), weight_of(fraction)};
}

typedef struct {
    Crop crop;
    int near[PIXELS], far[PIXELS];
    Weight near_weight[PIXELS], far_weight[PIXELS];
} Sampler;

// On a GPU the work-group finds the taps of its block's columns, then those of its rows.
typedef struct {
    Taps taps[COOPERATIVE ? BLOCK_X + BLOCK_Y : 1];
} Common;

#define SAMPLER_INPUT , Crop whole, __global const Crop* restrict crops
#define TAKE_SAMPLER_INPUT , Crop whole, __global const Crop* crops
#define PASS_SAMPLER_INPUT , whole, crops

INLINE void start_sampler(Sampler* sampler, __local Common* common, Share share, TAKE_INPUT(src) TAKE_SAMPLER_INPUT) {
    Crop crop = whole;
    if (TAKES_CROPS) crop = crops[share.image];
    sampler->crop = crop;
#if COOPERATIVE
    for (int i = item_number(); i < BLOCK_X + BLOCK_Y; i += GROUP_X * GROUP_Y) {
        int at = i < BLOCK_X ? min(share.left + i, share.cols - 1) : min(share.top + i - BLOCK_X, share.rows - 1);
        common->taps[i] = taps_for(at, i < BLOCK_X, crop, src_place);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    EACH_READ(i, share.count) {
        Taps taps = COOPERATIVE ? common->taps[share.x - share.left + i * GROUP_X] : taps_for(share.x + i, true, crop, src_place);
        sampler->near[i] = taps.near, sampler->near_weight[i] = taps.near_weight;
        sampler->far[i] = taps.far, sampler->far_weight[i] = taps.far_weight;
    }
}

// Halving averages integers, and then a tie rounds up, or else `to_even`.
INLINE void mix_pixel(SRC* pixel, Pair upper, Pair lower, const Sampler* sampler, long i, Taps down, bool halves, bool to_even) {
    UNROLL for (int c = 0; c < CN; ++c) {
#if LINEAR
        Weight above = tap(upper, c) * sampler->near_weight[i] + tap(upper, CN + c) * sampler->far_weight[i];
        Weight below = tap(lower, c) * sampler->near_weight[i] + tap(lower, CN + c) * sampler->far_weight[i];
#endif
#if PACKED
        // OpenCV drops the low 16 bits of each product. Those of the second cannot carry.
        uint sum = ((above >> 4) * down.near_weight & 0xffff0000) + (below >> 4) * down.far_weight;
        pixel[c] = (sum + ((to_even ? 1 + (sum >> 18 & 1) : 2) << 16)) >> 18;
#elif LINEAR
        bool copies = sampler->crop.scale_x == SCALE_OF_1 && sampler->crop.scale_y == SCALE_OF_1;
        float mixed = above * down.near_weight + below * down.far_weight, tie = halves && !to_even ? 0.125f : 0;
        pixel[c] = copies ? tap(upper, c) : SATURATE(float, SRC, sizeof(SRC) < 4 ? mixed + tie : mixed);
#else
        pixel[c] = tap(upper, c);
#endif
    }
}

INLINE void sample(SRC* values, const Sampler* sampler, __local const Common* common, Share share, int y,
                   TAKE_INPUT(src) TAKE_SAMPLER_INPUT) {
    Crop crop = sampler->crop;
    Taps down = COOPERATIVE ? common->taps[BLOCK_X + y - share.top] : taps_for(y, false, crop, src_place);
    bool halves = crop.scale_x == SCALE_OF_2 && crop.scale_y == SCALE_OF_2;
#if PACKED
    // An odd side that is halved may end in half a pixel.
    int last = (COOPERATIVE ? PIXELS : share.count) - 1;
    bool is_ragged = halves && (down.near == down.far || sampler->near[last] == sampler->far[last]);
    // The far column follows the near one, or has no weight.
    if (!is_ragged && down.far + (crop.x + crop.cols) * CN + PAIR_REACH <= LAST_BYTE(src)) {
        Pair upper[PIXELS], lower[PIXELS];
        EACH_READ(i, share.count) {
            upper[i] = read_pair(src, down.near + sampler->near[i]);
            lower[i] = read_pair(src, down.far + sampler->near[i]);
        }
        EACH_PAIR(i, share.count) mix_pixel(values + i * CN, upper[i], lower[i], sampler, i, down, halves, halves && CN == 2);
        return;
    }
#endif
    EACH_READ(i, share.count) {
        int near = sampler->near[i], far = sampler->far[i];
        Pair upper = read_apart(src, down.near + near, down.near + far);
        Pair lower = read_apart(src, down.far + near, down.far + far);
        bool to_even = halves && (CN == 2 || near == far || down.near == down.far);
        mix_pixel(values + i * CN, upper, lower, sampler, i, down, halves, to_even);
    }
}
