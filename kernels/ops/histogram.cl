// Histograms, and the tables that equalisation and Otsu's method make of them.
//
// `count_values` writes one histogram of BINS * CN counts for each work-group. One work-group of
// the second kernel adds them up and goes on to its result, so nothing visits the host.

#define COUNTS (BINS * CN)
// The second kernel has LEADS * SLICES work-items. All add histograms up; the first LEADS go on,
// each with a SHARE of the bins. Those of neighbouring leads lie side by side.
#define SHARE (BINS / LEADS)
#define PLACE_OF(bin) (BINS > 256 && COOPERATIVE ? (uint)(bin) % SHARE * LEADS + (uint)(bin) / SHARE : (bin))

#if BINS == 256

// There are COPIES of each count, so that neighbours with equal values do not wait for each other.
__kernel GROUP_SIZE(ITEMS, 1) void count_values(WALK_INPUT, __global uint* partials) {
    __local uint counts[COUNTS * COPIES];
    int item = get_local_id(0);
    for (int i = item; i < COUNTS * COPIES; i += ITEMS) counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

#if COOPERATIVE
#define COUNT_SPAN                                                                 \
    UNROLL for (int i = 0; i < PIXELS * CN; ++i)                                   \
        if (IS_COUNTED(i / CN)) atomic_inc(counts + item % COPIES + (values[i] * CN + i % CN) * COPIES);
#define COPY_OF(bin, copy) counts[(bin) * COPIES + ((copy) + item) % COPIES]
#else
#define COPY_OF(bin, copy) counts[(copy) * COUNTS + (bin)]
#define COUNT_PIXEL(i, copy) \
    UNROLL for (int c = 0; c < CN; ++c) COPY_OF((size_t)values[(i) * CN + c] * CN + c, copy) += IS_MARKED(i);
#define COUNT_SPAN                                                                    \
    size_t i = 0;                                                                     \
    for (; i + COPIES <= count; i += COPIES)                                          \
        UNROLL for (int copy = 0; copy < COPIES; ++copy) COUNT_PIXEL(i + copy, copy)  \
    for (; i < count; ++i) COUNT_PIXEL(i, 0)
#endif
    WALK(COUNT_SPAN)
    barrier(CLK_LOCAL_MEM_FENCE);

    for (int bin = item; bin < COUNTS; bin += ITEMS) {
        uint total = 0;
        UNROLL for (int copy = 0; copy < COPIES; ++copy) total += COPY_OF(bin, copy);
        partials[get_group_id(0) * COUNTS + bin] = total;
    }
}

#else

// 16-bit values have too many bins for local memory, so a GPU counts into one histogram of zeros.
__kernel GROUP_SIZE(ITEMS, 1) void count_values(WALK_INPUT, __global uint* partials) {
#if COOPERATIVE
    __local Cache cache;
    clear_cache(&cache);
#define COUNT_SPAN                                                                  \
    UNROLL for (int i = 0, repeats = 1; i < PIXELS; ++i, ++repeats) {               \
        if (i >= count || (i + 1 < count && values[i] == values[min(i + 1, PIXELS - 1)])) continue; \
        if (!count_cached(&cache, values[i], repeats)) atomic_add(partials + PLACE_OF(values[i]), repeats); \
        repeats = 0;                                                                \
    }
    WALK(COUNT_SPAN)
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int slot = get_local_id(0); slot < CACHED; slot += ITEMS)
        if (cache.counts[slot]) atomic_add(partials + PLACE_OF(cache.owners[slot]), cache.counts[slot]);
#else
    // Distant pixels are counted side by side, since neighbours often wait on the same count.
    __global uint* counts = partials + get_group_id(0) * COUNTS;
#define COUNT_SPAN                                                                \
    for (int i = 0; i < count / 4; ++i)                                           \
        UNROLL for (int n = 0; n < 4; ++n) ++counts[values[n * (count / 4) + i]]; \
    for (int i = count & ~3; i < count; ++i) ++counts[values[i]];
    WALK(COUNT_SPAN)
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

#if OTSU

// OpenCV's own loop, rounding for rounding, which alone can say how it breaks a tie.
INLINE int otsu_in_order(__global const uint* counts, double share, double mean) {
#pragma OPENCL FP_CONTRACT OFF
    double lower_mean = 0, lower = 0, best = 0;
    int threshold = 0;
    for (int bin = 0; bin < BINS; ++bin) {
        double here = counts[bin] * share, moment = lower_mean * lower;
        lower += here;
        double upper = 1 - lower;
        if (fmin(lower, upper) < FLT_EPSILON || fmax(lower, upper) > 1.0 - FLT_EPSILON) {
            lower_mean = moment;
            continue;
        }
        lower_mean = (moment + bin * here) / lower;
        double gap = lower_mean - (mean - lower * lower_mean) / upper, score = lower * upper * gap * gap;
        if (score > best) best = score, threshold = bin;
    }
    return threshold;
}

// The best score and its first bin, and the best of the other scores.
INLINE double4 better(double4 a, double4 b) {
    bool a_wins = a.s0 > b.s0 || (a.s0 == b.s0 && a.s1 < b.s1);
    double4 winner = a_wins ? a : b;
    winner.s2 = fmax(winner.s2, a_wins ? b.s0 : a.s0);
    return winner;
}

#endif

__kernel GROUP_SIZE(LEADS * SLICES, 1) void use_counts(__global uint* counts, int histograms, OUTPUT(dst)) {
    __local uint slices[LEADS * SLICES];
    __local ulong2 shares[LEADS];
    int item = get_local_id(0), first = item * SHARE, end = item < LEADS ? first + SHARE : 0;
    add_partials(counts, histograms, slices);

#if EQUALIZE
    // The lowest value present becomes 0, and its pixels take no part in the scale.
    __local int lowest;
    ulong4 totals = totals_before(counts, shares);
    uint below = totals.s0, pixels = totals.s2;
    for (int bin = first; bin < end && below == 0; below += counts[bin++])
        if (counts[bin]) lowest = bin;
    barrier(CLK_LOCAL_MEM_FENCE);
    int rest = pixels - counts[lowest], sum = totals.s0 - counts[lowest];
    float scale = 255.0f / rest;
    for (int bin = first; bin < end; ++bin) {
        sum += counts[bin];
        ROW(uchar, dst, 0)[bin] = rest ? SATURATE(float, uchar, sum * scale) : lowest;
    }

#elif OTSU
    // Every threshold is scored at once, from exact sums.
    __local double4 scores[LEADS];
    ulong4 totals = totals_before(counts, shares);
    double share = 1.0 / totals.s2;
    double4 best = 0;
    ulong2 below = totals.s01;
    if (item < LEADS && shares[item].s0 == below.s0) end = 0;
    // A batch of counts is asked for before any is needed.
    enum { BATCH = LESSER(SHARE, 16) };
    for (int start = first; start < end; start += BATCH) {
        uint batch[BATCH], found = 0;
        UNROLL for (int i = 0; i < BATCH; ++i) found |= batch[i] = counts[PLACE_OF(start + i)];
        if (BINS > 256 && !found) continue;
        UNROLL for (int i = 0; i < BATCH; ++i) {
            if (BINS > 256 && !batch[i]) continue;
            below += (ulong2)(1, start + i) * batch[i];
            double2 low = convert_double2(below), high = convert_double2(totals.s23 - below);
            if (fmin(low.s0, high.s0) * share < FLT_EPSILON) continue;
            double gap = low.s1 * high.s0 - high.s1 * low.s0;
            best = better(best, (double4)(gap * gap / (low.s0 * high.s0), start + i, 0, 0));
        }
    }
    for (int half_size = LEADS / 2; half_size > 0; half_size /= 2) {
        if (item >= half_size && item < 2 * half_size) scores[item] = best;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_size) best = better(best, scores[item + half_size]);
    }
    if (item == 0) {
        // OpenCV's sums drift more once a single pixel is too small a share for it to count.
        bool is_close = best.s2 > best.s0 * (1 - (share > FLT_EPSILON ? 1e-10 : 1e-6));
        *ROW(int, dst, 0) = BINS == 256 && is_close ? otsu_in_order(counts, share, totals.s3 * share) : (int)best.s1;
    }

#else
    for (int i = item; i < COUNTS; i += LEADS * SLICES) ROW(int, dst, i / CN)[i % CN] = counts[i];
#endif
}
