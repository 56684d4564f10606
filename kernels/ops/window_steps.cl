// What a window adds up, and how its total becomes a result. Shared by `window` and `row_window`.
//
// COMBINE joins two totals, LIFT makes one of a pixel, and FINISH(total, centre) gives the result,
// using the numbers in `p`. `centre` is the source's own pixel, where the step HAS_CENTRE.

typedef struct {
    long bias;
    float scale, delta;
    int multiplier, threshold, above, below;
} Numbers;

#define PLUS(a, b) ((a) + (b))

#define AS_IT_IS(v) (v)
// Sums and sums of squares side by side, for windows of up to 1024 by 1024 bytes.
#define MOMENTS(v) ((ulong)((uint)(v) * (v)) << 28 | (v))

// Fixed point, with SHIFT fractional bits. `bias` holds a half, less one where ties go to even.
#define ROUNDED_UP(total) ((SUM)((total) + (SUM)p.bias) >> SHIFT)
#define ROUNDED_EVEN(total) ((SUM)((total) + (SUM)p.bias + ((SUM)((total) + (SUM)p.multiplier) >> SHIFT & 1)) >> SHIFT)
#define FIXED(total, centre) (IN_RANGE ? (DST)ROUNDED(total) : sizeof(SUM) == 8 ? from_long(ROUNDED(total)) : from_int(ROUNDED(total)))

#define KEPT(total, centre) ((DST)(total))
#define SCALED(total, centre) from_float(fma((float)(total), p.scale, p.delta))
// OpenCV's division for small windows of bytes, and for sums too large for an int.
#define SMALL_MEAN(total, centre) ((DST)(((uint)(total) + (uint)p.bias) * (uint)p.multiplier >> 23))
#define LARGE_MEAN(total, centre) from_double((double)(total) * (1.0 / p.multiplier))

#define ADAPTIVE(total, centre) ((DST)((centre) - (int)MEAN(total, centre) > p.threshold ? p.above : p.below))

// `multiplier` is the window's area, `scale` Sauvola's k, and `delta` k / R.
INLINE uchar sauvola(ulong total, uchar centre, Numbers p) {
    ulong sum = total & ((1 << 28) - 1), squares = total >> 28;
    float share = 1.0f / p.multiplier;
    float mean = (uint)sum * share, deviation = sqrt((float)(squares * p.multiplier - sum * sum)) * share;
    return centre > mean * (1 - p.scale + p.delta * deviation) ? p.above : p.below;
}
#define SAUVOLA(total, centre) sauvola(total, centre, p)

#if HAS_CENTRE
#define READ_CENTRE(x, y) READ(centres, uchar, STORE_SPAN, centre, OFFSET(centre, min(y, rows - 1)) + (x), CENTRE_ALIGNMENT)
#define CENTRE(i) centres[i]
#else
#define READ_CENTRE(x, y)
#define CENTRE(i) 0
#endif

// Where sums of bytes fit 16 bits, a GPU keeps two in each word and halves its work. The two are
// for the values 0 and 2, or 1 and 3, of each four.
#if PAIRED
#define TOTALS (STORE_SPAN / 2)
#define VALUE_OF(total) ((total) / 2 * 4 + (total) % 2)
#define TOTAL_OF(value) ((value) / 4 * 2 + (value) % 2)
#define PART_OF(total, value) ((value) & 2 ? (total) >> 16 : (total) & 0xffff)
#else
#define TOTALS STORE_SPAN
#define VALUE_OF(total) (total)
#define TOTAL_OF(value) (value)
#define PART_OF(total, value) (total)
#endif

// Finishes and stores row r of a work-item's rows, once its centres are read. `total` is an
// expression in `i`.
#define FINISH_ROW(r, x, y, count, total)           \
    SPAN_TO_STORE(out, x, y)                        \
    EACH(value, STORE_SPAN, count) {                \
        int i = TOTAL_OF(value);                    \
        SUM total_ = total;                         \
        total_ = PART_OF(total_, value);            \
        out[value] = FINISH(total_, CENTRE(value)); \
    }                                               \
    PUT(out, r, x, y)

#define EMIT(r, x, y, count, total)              \
    {                                            \
        if (!COOPERATIVE && (y) >= rows) return; \
        READ_CENTRE(x, y)                        \
        FINISH_ROW(r, x, y, count, total)        \
    }

// Over whole vectors, so that no loop has a slow remainder. The values past `count` are junk.
#define EACH_OF(i, most, count) EACH(i, most, DIVIDE_UP(count, LANES) * LANES)

// The distance between taps. If a CPU's compiler knew it, it would carry each loaded value on to
// the next pixel and then fail to vectorise the loop.
#define TAP_STRIDE (COOPERATIVE ? CN : CN + (rows >> 31))

// The arguments that both kernels end with.
#define WINDOW_OUTPUT OUTPUT(dst), int width, int rows, INPUT(centre), __constant WEIGHT* weights, Numbers p
