// Prefix scans down columns, with the same steps as scan.cl. A work-item takes PIXELS columns of
// a band of rows; columns here are channels.
//
// Expects DST, PIXELS, and what `scan.cl` does of SRC, SUM, IDENTITY, LIFT and EXCLUSIVE.

#define BEGIN_BAND                                                                       \
    int x = (int)get_global_id(0) * PIXELS, band = get_global_id(1), top = band * band_rows; \
    if (x >= width || top >= rows) return;                                               \
    int count = min(PIXELS, width - x), bottom = min(top + band_rows, rows);             \
    SUM own[PIXELS];                                                                     \
    EACH(i, PIXELS, count) own[i] = IDENTITY;

// A GPU asks for several rows before it needs the first.
#define BATCH (COOPERATIVE ? 16 : 1)

// Runs `step` for each `value` of `type` in rows `first` to `end`, which lie at `address(y)`.
#define DOWN_ROWS(type, address, first, end, step)                                     \
    for (int batch = first; batch < (end); batch += BATCH) {                           \
        EACH(i, PIXELS, count) {                                                       \
            type values[BATCH];                                                        \
            UNROLL for (int n = 0; n < BATCH; ++n) values[n] = address(min(batch + n, (end) - 1))[x + i]; \
            UNROLL for (int n = 0; n < BATCH; ++n) {                                   \
                int y = batch + n;                                                     \
                type value = values[n];                                                \
                if (n == 0 || y < (end)) step                                          \
            }                                                                          \
        }                                                                              \
    }

#define SOURCE_ROW(y) ROW(const SRC, src, y)
#define TOTALS_ROW(y) (totals + (y) * width)

__kernel void total_chunks(INPUT(src), int width, int rows, int band_rows, __global SUM* restrict totals) {
    BEGIN_BAND
    DOWN_ROWS(SRC, SOURCE_ROW, top, bottom, own[i] = combine(own[i], LIFT(value));)
    EACH(i, PIXELS, count) TOTALS_ROW(band)[x + i] = own[i];
}

__kernel void scan_chunks(INPUT(src), int width, int rows, int band_rows, __global const SUM* restrict totals,
                          OUTPUT(dst)) {
    BEGIN_BAND
    DOWN_ROWS(SUM, TOTALS_ROW, 0, band, own[i] = combine(own[i], value);)
    DOWN_ROWS(SRC, SOURCE_ROW, top, bottom, {
        SUM before = own[i];
        own[i] = combine(before, LIFT(value));
        ROW(DST, dst, y)[x + i] = (DST)(EXCLUSIVE ? before : own[i]);
    })
}
