// Prefix scans down columns, with the same steps as scan.cl. A work-item takes PIXELS columns of
// a band of rows; columns here are channels.

#define BEGIN_BAND                                                                       \
    int x = (int)get_global_id(0) * PIXELS, band = get_global_id(1), top = band * band_rows; \
    if (x >= width || top >= rows) return;                                               \
    int count = min(PIXELS, width - x), bottom = min(top + band_rows, rows);             \
    SUM own[PIXELS];                                                                     \
    EACH(i, PIXELS, count) own[i] = IDENTITY;

#if COOPERATIVE
#define SEVERAL_AT_ONCE PRAGMA(unroll 16)
#else
#define SEVERAL_AT_ONCE
#endif

__kernel void total_chunks(INPUT(src), int width, int rows, int band_rows, __global SUM* restrict totals) {
    BEGIN_BAND
    SEVERAL_AT_ONCE for (int y = top; y < bottom; ++y)
        EACH(i, PIXELS, count) own[i] = combine(own[i], LIFT(ROW(const SRC, src, y)[x + i]));
    EACH(i, PIXELS, count) totals[band * width + x + i] = own[i];
}

__kernel void scan_chunks(INPUT(src), int width, int rows, int band_rows, __global const SUM* restrict totals,
                          OUTPUT(dst)) {
    BEGIN_BAND
    SEVERAL_AT_ONCE for (int upper = 0; upper < band; ++upper)
        EACH(i, PIXELS, count) own[i] = combine(own[i], totals[upper * width + x + i]);
    SEVERAL_AT_ONCE for (int y = top; y < bottom; ++y)
        EACH(i, PIXELS, count) {
            SUM before = own[i];
            own[i] = combine(before, LIFT(ROW(const SRC, src, y)[x + i]));
            ROW(DST, dst, y)[x + i] = (DST)(EXCLUSIVE ? before : own[i]);
        }
}
