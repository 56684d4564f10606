// A count of every value. Expects `spans.cl`, `counting.cl`, BINS, ITEMS, COPIES, LEADS and SLICES.
//
// `count_values` writes one histogram of BINS * CN0 counts for each work-group. An operation's own
// file then defines USE_COUNTS, one work-group that starts with ADD_PARTIALS and goes on to its
// result, so nothing visits the host.

#define COUNTS (BINS * CN0)
// The second kernel has LEADS * SLICES work-items. All add histograms up; the first LEADS go on,
// each with a SHARE of the bins. Those of neighbouring leads lie side by side.
#define SHARE (BINS / LEADS)
#define PLACE_OF(bin) (BINS > 256 && COOPERATIVE ? (uint)(bin) % SHARE * LEADS + (uint)(bin) / SHARE : (bin))

#if BINS == 256

// There are COPIES of each count, so that neighbours with equal values do not wait for each other.
__kernel GROUP_SIZE(ITEMS, 1) void count_values(TRAVERSAL_INPUT, __global uint* partials) {
    __local uint counts[COUNTS * COPIES];
    int item = get_local_id(0);
    for (int i = item; i < COUNTS * COPIES; i += ITEMS) counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

#if COOPERATIVE
#define COUNT_SPAN                                                                 \
    UNROLL for (int i = 0; i < PIXELS * CN0; ++i)                                   \
        if (IS_COUNTED(i / CN0)) atomic_inc(counts + item % COPIES + (span0[i] * CN0 + i % CN0) * COPIES);
#define COPY_OF(bin, copy) counts[(bin) * COPIES + ((copy) + item) % COPIES]
#else
#define COPY_OF(bin, copy) counts[(copy) * COUNTS + (bin)]
#define COUNT_PIXEL(i, copy) \
    UNROLL for (int c = 0; c < CN0; ++c) COPY_OF((size_t)span0[(i) * CN0 + c] * CN0 + c, copy) += IS_MARKED(i);
#define COUNT_SPAN                                                                    \
    size_t i = 0;                                                                     \
    for (; i + COPIES <= count; i += COPIES)                                          \
        UNROLL for (int copy = 0; copy < COPIES; ++copy) COUNT_PIXEL(i + copy, copy)  \
    for (; i < count; ++i) COUNT_PIXEL(i, 0)
#endif
    TRAVERSE(COUNT_SPAN)
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int bin = item; bin < COUNTS; bin += ITEMS) {
        uint total = 0;
        UNROLL for (int copy = 0; copy < COPIES; ++copy) total += COPY_OF(bin, copy);
        partials[get_group_id(0) * COUNTS + bin] = total;
    }
}

#else

// 16-bit values have too many bins for local memory, so a GPU counts into one histogram of zeros.
__kernel GROUP_SIZE(ITEMS, 1) void count_values(TRAVERSAL_INPUT, __global uint* partials) {
#if COOPERATIVE
    __local Cache cache;
    clear_cache(&cache);
#define COUNT_SPAN                                                                  \
    UNROLL for (int i = 0, repeats = 1; i < PIXELS; ++i, ++repeats) {               \
        if (i >= count || (i + 1 < count && span0[i] == span0[min(i + 1, PIXELS - 1)])) continue; \
        if (!count_cached(&cache, span0[i], repeats)) atomic_add(partials + PLACE_OF(span0[i]), repeats); \
        repeats = 0;                                                                \
    }
    TRAVERSE(COUNT_SPAN)
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int slot = get_local_id(0); slot < CACHED; slot += ITEMS)
        if (cache.counts[slot]) atomic_add(partials + PLACE_OF(cache.owners[slot]), cache.counts[slot]);
#else
    // Distant pixels are counted side by side, since neighbours often wait on the same count.
    __global uint* counts = partials + get_group_id(0) * COUNTS;
#define COUNT_SPAN                                                                \
    for (int i = 0; i < count / 4; ++i)                                           \
        UNROLL for (int n = 0; n < 4; ++n) ++counts[span0[n * (count / 4) + i]]; \
    for (int i = count & ~3; i < count; ++i) ++counts[span0[i]];
    TRAVERSE(COUNT_SPAN)
#endif
}

#endif

// Leaves the total histogram in place of the first.
INLINE void add_partials(__global uint* partials, int histograms, __local uint* slices) {
    int item = get_local_id(0), lead = item % LEADS, slice = item / LEADS;
#if !COOPERATIVE
    for (int n = 1; n < histograms; ++n) EACH(bin, , COUNTS) partials[bin] += partials[n * COUNTS + bin];
#else
    for (int first = 0; first < (histograms > 1 ? COUNTS : 0); first += LEADS) {
        uint total = 0;
        PRAGMA(unroll 16) for (int n = slice; n < histograms; n += SLICES) total += partials[n * COUNTS + first + lead];
        slices[item] = total;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (slice == 0) {
            UNROLL for (int s = 1; s < SLICES; ++s) total += slices[s * LEADS + lead];
            partials[first + lead] = total;
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
#endif
}

// The pixels, and the sum of their values, in the shares before this work-item's and in all. Leaves
// the running totals in `shares`.
INLINE ulong4 totals_before(__global const uint* counts, __local ulong2* shares) {
    int item = get_local_id(0);
    ulong2 own = 0, running;
    if (item < LEADS)
        PRAGMA(unroll 32) for (uint i = 0; i < SHARE; ++i) {
            uint bin = item * SHARE + i, count = counts[PLACE_OF(bin)];
            own += (ulong2)(count, (ulong)bin * count);
        }
    running = own;
    for (int by = 1; by <= LEADS; by *= 2) {
        if (item < LEADS) shares[item] = running;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < LEADS && item >= by) running += shares[item - by];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    return (ulong4)(running - own, shares[LEADS - 1]);
}

#define USE_COUNTS __kernel GROUP_SIZE(LEADS * SLICES, 1) void use_counts(__global uint* counts, int histograms, OUTPUT(dst))
#define ADD_PARTIALS                     \
    __local uint slices[LEADS * SLICES]; \
    add_partials(counts, histograms, slices);
