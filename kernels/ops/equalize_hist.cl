// The table of 256 bytes that spreads a histogram evenly. Expects `histogram.cl`.

USE_COUNTS {
    ADD_PARTIALS
    __local ulong2 shares[LEADS];
    int item = get_local_id(0), first = item * SHARE, end = item < LEADS ? first + SHARE : 0;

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
}
