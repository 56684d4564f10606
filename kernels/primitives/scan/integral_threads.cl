// The integral image for devices whose work-items are threads.
//
// Each work-item takes a band of rows. `sum_bands` finds every band's column sums; `scan_bands`
// starts from the sums above it and keeps running column sums of its own. These alternate in
// the rows of `sums`: running sums in the even ones, whole bands' sums in the odd.
//
// SRC, SUM, DST: the types of a channel, a running sum and a result. TERM(v): what is summed.
// Columns here are channels: `width` is cols * CN.
//
// Expects those types, TERM, CN, ROWS in a band, and MASK, an integer type as wide as SUM.

#define SUM16 JOIN(SUM, 16)

// Adds the value 1, 2, 4 and 8 pixels to the left, where there is one.
#define LANES_FROM(n) (CONVERT(JOIN(MASK, 16))((int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)) >= n)
#define ADD_LEFT(v, n, lanes) v += LANES_FROM(n) ? v.lanes : (SUM16)0
#define ADD_1(v) ADD_LEFT(v, 1, s00123456789abcde)
#define ADD_2(v) ADD_LEFT(v, 2, s000123456789abcd)
#define ADD_4(v) ADD_LEFT(v, 4, s00000123456789ab)
#define ADD_8(v) ADD_LEFT(v, 8, s0000000001234567)

// WHOLE is the lanes that hold whole pixels, and LAST repeats the last of those pixels.
#if CN == 1
#define SCAN(v) ADD_1(v); ADD_2(v); ADD_4(v); ADD_8(v)
#define LAST sffffffffffffffff
#elif CN == 2
#define SCAN(v) ADD_2(v); ADD_4(v); ADD_8(v)
#define LAST sefefefefefefefef
#elif CN == 3
#define SCAN(v) ADD_LEFT(v, 3, s0000123456789abc); ADD_LEFT(v, 6, s0000000123456789); ADD_LEFT(v, 12, s0000000000000123)
#define LAST scdecdecdecdecdec
#else
#define SCAN(v) ADD_4(v); ADD_8(v)
#define LAST scdefcdefcdefcdef
#endif
#define WHOLE (16 / CN * CN)

INLINE SUM term(SUM value) { return TERM(value); }

INLINE SUM16 terms16(__global const SRC* at) {
    SUM16 wide = CONVERT(SUM16)(vload16(0, at));
    return TERM(wide);
}

__kernel GROUP_SIZE(1, 1)
void sum_bands(INPUT(src), int width, __global SUM* restrict sums, int pitch, int band_rows) {
    int band = get_global_id(0);
    __global SUM* own = sums + (2 * band + 1) * pitch;
    for (int x = 0; x < width; ++x) own[x] = 0;
    // A band is a whole number of these strips.
    for (int y = band * band_rows; y < (band + 1) * band_rows; y += ROWS) {
        int x = 0;
        for (; x + 16 <= width; x += 16) {
            SUM16 sum = vload16(0, own + x);
            UNROLL for (int r = 0; r < ROWS; ++r) sum += terms16(ROW(const SRC, src, y + r) + x);
            vstore16(sum, 0, own + x);
        }
        for (; x < width; ++x)
            for (int r = 0; r < ROWS; ++r) own[x] += term(ROW(const SRC, src, y + r)[x]);
    }
}

__kernel GROUP_SIZE(1, 1)
void scan_bands(INPUT(src), int width, __global SUM* restrict sums, int pitch, int band_rows,
                OUTPUT(dst), int rows) {
    int band = get_global_id(0), top = band * band_rows;
    __global SUM* columns = sums + 2 * band * pitch;
    for (int x = 0; x < width; ++x) columns[x] = 0;
    for (int upper = 0; upper < band; ++upper)
        for (int x = 0; x < width; ++x) columns[x] += sums[(2 * upper + 1) * pitch + x];
    if (band == 0)
        for (int x = 0; x < width + CN; ++x) ROW(DST, dst, 0)[x] = 0;

    for (int y = top; y < min(top + band_rows, rows); ++y) {
        __global const SRC* in = ROW(const SRC, src, y);
        __global DST* out = ROW(DST, dst, y + 1);
        for (int channel = 0; channel < CN; ++channel) *out++ = 0;

        SUM16 carry = 0;
        int x = 0;
        for (; x + 16 <= width; x += WHOLE) {
            SUM16 sum = vload16(0, columns + x) + terms16(in + x);
#if CN == 3
            // The last lane belongs to the next vector.
            vstore8(sum.lo, 0, columns + x);
            vstore8(sum.s789abcde, 0, columns + x + 7);
#else
            vstore16(sum, 0, columns + x);
#endif
            SCAN(sum);
            vstore16(CONVERT(JOIN(DST, 16))(sum + carry), 0, out + x);
            carry += sum.LAST;
        }
        SUM tail[4] = {carry.s0, carry.s1, carry.s2, carry.s3};
        for (; x < width; x += CN)
            UNROLL for (int channel = 0; channel < CN; ++channel)
                out[x + channel] = (DST)(tail[channel] += columns[x + channel] += term(in[x + channel]));
    }
}
