// Otsu's threshold, as one `int`. Expects `histogram.cl`.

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

USE_COUNTS {
    ADD_PARTIALS
    __local ulong2 shares[LEADS];
    int item = get_local_id(0), first = item * SHARE, end = item < LEADS ? first + SHARE : 0;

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
    JOIN_IN_GROUP(best, better, scores, LEADS)
    if (item == 0) {
        // OpenCV's sums drift more once a single pixel is too small a share for it to count.
        bool is_close = best.s2 > best.s0 * (1 - (share > FLT_EPSILON ? 1e-10 : 1e-6));
        *ROW(int, dst, 0) = BINS == 256 && is_close ? otsu_in_order(counts, share, totals.s3 * share) : (int)best.s1;
    }
}
