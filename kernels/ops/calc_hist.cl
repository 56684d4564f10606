// Histograms with uniform bins along one to three axes. Expects `spans.cl`, `counting.cl`, and:
//   AXES, CHANNELS   the number of axes, and the channel that each one counts
//   COPIES           of each count in local memory, or 0 if the bins are too many for that
//   ITEMS            the work-group

typedef struct {
    // Each axis's number of bins, and where its edges start in the table.
    int4 bins, first_edge;
    float4 scale;
} Axes;

// Three of these, with any bins, add up to a negative number.
#define NO_BIN (-(1 << 28))

// The host has found each bin's least value, so a rough estimate and a look at those is exact.
INLINE int bin_on(const Axes* axes, __global const float* edges, const int axis, float value) {
    int last = LANE(axes->bins, axis) - 1;
    edges += LANE(axes->first_edge, axis);
    if (value < edges[0] || value >= edges[last + 1]) return NO_BIN;
    float estimate = (value - edges[0]) * LANE(axes->scale, axis);
    int bin = estimate > 0 ? (int)LESSER(estimate, (float)last) : 0;
    while (value < edges[bin]) --bin;
    while (value >= edges[bin + 1]) ++bin;
    UNROLL for (int later = axis + 1; later < AXES; ++later) bin *= LANE(axes->bins, later);
    return bin;
}

// The bin of pixel i of the span, or a negative number.
INLINE int bin_of(const SRC0* pixel, __local const int* of_bytes, const Axes* axes, __global const float* edges) {
    const int channels[] = CHANNELS;
    int bin = 0;
    UNROLL for (int axis = 0; axis < AXES; ++axis) {
        SRC0 value = pixel[channels[axis]];
        bin += sizeof(SRC0) == 1 ? of_bytes[axis * 256 + (int)value] : bin_on(axes, edges, axis, value);
    }
    return bin;
}

#define FIND_BIN(i)                                                 \
    SRC0 pixel[CN0];                                                  \
    UNROLL for (int c = 0; c < CN0; ++c) pixel[c] = span0[(i) * CN0 + c]; \
    int bin = IS_COUNTED(i) ? bin_of(pixel, of_bytes, &axes, edges) : NO_BIN;

// A GPU counts into one histogram of zeros, and each thread of a CPU into its own.
__kernel GROUP_SIZE(ITEMS, 1)
void count_bins(TRAVERSAL_INPUT, Axes axes, __global const float* edges, __global uint* counts, int bins) {
    __local int of_bytes[AXES * 256];
    int item = get_local_id(0);
    UNROLL for (int axis = 0; axis < (sizeof(SRC0) == 1 ? AXES : 0); ++axis)
        for (int value = item; value < 256; value += ITEMS) of_bytes[axis * 256 + value] = bin_on(&axes, edges, axis, value);

#if !COOPERATIVE
    counts += get_group_id(0) * bins;
#define COUNT_SPAN                    \
    for (int i = 0; i < count; ++i) { \
        FIND_BIN(i)                   \
        if (bin >= 0) ++counts[bin];  \
    }
    TRAVERSE(COUNT_SPAN)

#elif COPIES
    __local uint copies[2 * CACHED];
    for (int i = item; i < bins * COPIES; i += ITEMS) copies[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#define COUNT_SPAN                                                      \
    UNROLL for (int i = 0; i < PIXELS; ++i) {                           \
        FIND_BIN(i)                                                     \
        if (bin >= 0) atomic_inc(copies + bin * COPIES + item % COPIES); \
    }
    TRAVERSE(COUNT_SPAN)
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int bin = item; bin < bins; bin += ITEMS) {
        uint total = 0;
        UNROLL for (int copy = 0; copy < COPIES; ++copy) total += copies[bin * COPIES + (copy + item) % COPIES];
        if (total) atomic_add(counts + bin, total);
    }

#else
    __local Cache cache;
    clear_cache(&cache);
    // Neighbours in one bin are counted together.
    int latest = NO_BIN, repeats = 0;
#define FLUSH \
    if (latest >= 0 && !count_cached(&cache, latest, repeats)) atomic_add(counts + latest, repeats);
#define COUNT_SPAN                            \
    UNROLL for (int i = 0; i < PIXELS; ++i) { \
        FIND_BIN(i)                           \
        if (bin != latest) {                  \
            FLUSH                             \
            latest = bin, repeats = 0;        \
        }                                     \
        ++repeats;                            \
    }
    TRAVERSE(COUNT_SPAN)
    FLUSH
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int slot = item; slot < CACHED; slot += ITEMS)
        if (cache.counts[slot]) atomic_add(counts + cache.owners[slot], cache.counts[slot]);
#endif
}

// Adds the histograms up as 32F. `dst` has `width` bins in each row, and rows without gaps if it has three axes.
__kernel void store_bins(__global const uint* counts, int histograms, int bins, OUTPUT(dst), int width, int accumulates) {
    int bin = get_global_id(0);
    if (bin >= bins) return;
    __global float* to = ROW(float, dst, bin / width) + bin % width;
    long total = accumulates ? convert_long_sat_rte(*to) : 0;
    for (int n = 0; n < histograms; ++n) total += counts[n * bins + bin];
    *to = total;
}
