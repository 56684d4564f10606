// What a window adds up, and how its total becomes a result. Shared by every window kernel.
//
// COMBINE joins two totals, LIFT makes one of a pixel, and FINISH(total, centre) gives a RESULT,
// using the numbers in `p`. `centre` is the source's own pixel, where the step HAS_CENTRE.
//
// Expects `border.cl`, COMBINE, LIFT, FINISH, HAS_CENTRE, and:
//   SUM, WEIGHT, RESULT        the types of a total, a weight and a result
//   WINDOWS                    how many windows share the source
//   IS_IDEMPOTENT              whether a value may count twice, as in a minimum
//   MEAN                       the FINISH that an ADAPTIVE one compares with
//   SHIFT, ROUNDED, IN_RANGE   for a FIXED finish: its bits, its rounding, and whether it cannot overflow
//   SHRINK                     for a SHRUNK lift, its factor
//   CENTRE_ALIGNMENT           that of the source's own pixels
//   HAS_AFTER, RESULTS(DO)     whether the chain `after` follows, and the number of each of its sources

typedef struct {
    long bias;
    float scale, delta;
    int multiplier, threshold, above, below;
} Numbers;

// Two WINDOWS can share one pass over their source, if a chain `after` joins their results.
typedef struct {
    Numbers of[2];
} AllNumbers;

#define AS_IT_IS(v) (v)
#define SHRUNK(v) ((v) * SHRINK)
// Sums and sums of squares side by side, for windows of up to 1024 by 1024 bytes.
#define MOMENTS(v) ((ulong)((uint)(v) * (v)) << 28 | (v))

// Fixed point, with SHIFT fractional bits. `bias` holds a half, less one where ties go to even.
#define ROUNDED_UP(total) ((SUM)((total) + (SUM)p.bias) >> SHIFT)
#define ROUNDED_EVEN(total) ((SUM)((total) + (SUM)p.bias + ((SUM)((total) + (SUM)p.multiplier) >> SHIFT & 1)) >> SHIFT)
#define FIXED(total, centre) (IN_RANGE ? (RESULT)ROUNDED(total) : sizeof(SUM) == 8 ? SATURATE(long, RESULT, ROUNDED(total)) : SATURATE(int, RESULT, ROUNDED(total)))

#define KEPT(total, centre) ((RESULT)(total))
#define SCALED(total, centre) SATURATE(float, RESULT, fma(TO_FLOAT(total), p.scale, p.delta))
INLINE float float_mean(float total, float scale) {
    float mean = total * scale, limit = GREATER(FLT_MAX, GREATER(total, -total));
    return GREATER(LESSER(mean, limit), -limit);
}
#define FLOAT_MEAN(total, centre) float_mean(total, p.scale)
// OpenCV's division for small windows of bytes, and for sums too large for an int.
#define SMALL_MEAN(total, centre) ((RESULT)(((uint)(total) + (uint)p.bias) * (uint)p.multiplier >> 23))
#define LARGE_MEAN(total, centre) SATURATE(double, RESULT, (double)(total) * (1.0 / p.multiplier))

#define ADAPTIVE(total, centre) ((RESULT)((centre) - (int)MEAN(total, centre) > p.threshold ? p.above : p.below))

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

// Sums of bytes are PAIRED where they fit 16 bits.
#define PART_OF(total, value) (!PAIRED ? (total) : (SUM)((value) & 2 ? (uint)(total) >> 16 : (uint)(total) & 0xffff))

#define PASS_RESULT(w) results + w,
#if HAS_AFTER
#define AFTER_INPUT CHAIN_INPUT(after)
#define USE_RESULTS(to)                                                  \
    DST joined;                                                          \
    after(RESULTS(PASS_RESULT) &joined, after_table, &after_numbers);    \
    to = joined;
#else
#define AFTER_INPUT
#define USE_RESULTS(to) to = results[0];
#endif

// Runs `use` on the `results` for each `value` of a span. `total` is an expression in the window `w`
// and in `i`.
#define EACH_FINISHED(count, total, use)                    \
    EACH(value, STORE_SPAN, count) {                        \
        RESULT results[WINDOWS];                            \
        UNROLL for (int w = 0, i = TOTAL_OF(value); w < WINDOWS; ++w) { \
            Numbers p = numbers.of[w];                      \
            SUM total_ = total;                             \
            total_ = PART_OF(total_, value);                \
            results[w] = FINISH(total_, CENTRE(value));     \
        }                                                   \
        use                                                 \
    }

// Finishes and stores row r of a work-item's rows, once its centres are read.
#define FINISH_ROW(r, x, y, count, total)                   \
    SPAN_TO_STORE(out, x, y)                                \
    EACH_FINISHED(count, total, USE_RESULTS(out[value]))    \
    PUT(out, r, x, y)

#define EMIT(r, x, y, count, total)              \
    {                                            \
        if (!COOPERATIVE && (y) >= rows) return; \
        READ_CENTRE(x, y)                        \
        FINISH_ROW(r, x, y, count, total)        \
    }

// For a CPU's thread: the `totals` of KX `values` without weights. `level` holds windows of 1, 2,
// 4... pixels in turn, and the binary digits of KX pick some.
#define BY_DOUBLING(totals, level, lift, values, count, stride)                                                 \
    int reach_ = (count) + (KX - 1) * CN, done_ = 0;                                                            \
    EACH_OF(i, , reach_) level[i] = lift(values[i]);                                                            \
    UNROLL for (int size = 1; size <= KX; size *= 2) {                                                          \
        bool is_last = 2 * size > KX;                                                                           \
        if (IS_IDEMPOTENT && is_last) {                                                                         \
            EACH_OF(i, , count) totals[i] = COMBINE(level[i], (level + (KX - size) * stride)[i]);               \
        } else if (!IS_IDEMPOTENT && KX & size) {                                                               \
            EACH_OF(i, , count) totals[i] = done_ ? COMBINE(totals[i], (level + done_ * stride)[i]) : level[i]; \
            done_ += size;                                                                                      \
        }                                                                                                       \
        if (!is_last)                                                                                           \
            EACH_OF(i, , reach_ - (2 * size - 1) * CN) level[i] = COMBINE(level[i], (level + size * stride)[i]); \
    }

// The arguments that every window kernel ends with.
#define WINDOW_OUTPUT OUTPUT(dst), int width, int rows, INPUT(centre), \
    __constant WEIGHT* weights, AllNumbers numbers AFTER_INPUT
