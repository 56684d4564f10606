// A load step for `map` that resizes: `cv::resize`, nearest or LINEAR, rounding as it rounds.
//
// Each image of the result comes from one rectangle of the source: `crop`, or its entry in `crops`.

#if !RESAMPLES

#define RESAMPLE_INPUT
#define BEGIN_RESAMPLE

#else

#define RESAMPLE_INPUT , int4 crop, __global const int4* restrict crops

#ifdef cl_khr_fp64
typedef double Precise;
#else
typedef float Precise;
#endif

// Where a result's column or row lies in the source: two neighbours, and the second one's share.
typedef struct {
    int near, far;
    float share;
} Taps;

// OpenCV gives the edge column all the weight, but lets the edge row stand in for its neighbour.
INLINE Taps taps_for(int at, int length, Precise scale, const bool is_column) {
#pragma OPENCL FP_CONTRACT OFF
    if (!LINEAR) {
        int nearest = min((int)(at * scale), length - 1);
        return (Taps){nearest, nearest, 0};
    }
    float place = (at + (Precise)0.5f) * scale - 0.5f;
    int before = (int)place - (place < (int)place);
    bool is_outside = is_column && (before < 0 || before >= length - 1);
    return (Taps){clamp(before, 0, length - 1), clamp(before + 1, 0, length - 1), is_outside ? 0 : place - before};
}

INLINE Precise scale_for(int from, int to) { return 1 / ((Precise)to / from); }

// Weights for bytes have 11 fractional bits.
#define WEIGHT(share) (as_int((share) * 2048 + FLOAT_SHIFT) - as_int(FLOAT_SHIFT))

typedef struct {
    int near[PIXELS], far[PIXELS];
#if RESAMPLES_BYTES
    int weights[2][PIXELS];
#else
    float weights[2][PIXELS];
#endif
} Columns;

INLINE void find_columns(Columns* columns, int first, int count, int4 crop, int cols) {
    Precise scale = scale_for(crop.z, cols);
    EACH(i, PIXELS, count) {
        Taps taps = taps_for(first + i, crop.z, scale, true);
        columns->near[i] = (crop.x + taps.near) * steps_CN0;
        columns->far[i] = (crop.x + taps.far) * steps_CN0;
        columns->weights[0][i] = RESAMPLES_BYTES ? WEIGHT(1 - taps.share) : 1 - taps.share;
        columns->weights[1][i] = RESAMPLES_BYTES ? WEIGHT(taps.share) : taps.share;
    }
}

// Both neighbours of a pixel of bytes lie within 8 bytes, or the far one has no weight. Fetching
// them first leaves a CPU with arithmetic that it can vectorise.
INLINE void gather_pairs(ulong* pairs, __global const uchar* row, __global const uchar* last, const int* near, long count) {
    for (; count > 0 && last - row - near[count - 1] < 7; --count) {
        uchar bytes[8];
        for (int i = 0; i < 8; ++i) bytes[i] = row[LESSER((long)near[count - 1] + i, last - row)];
        pairs[count - 1] = as_ulong(vload8(0, bytes));
    }
    PRAGMA(unroll 4) for (long i = 0; i < count; ++i) pairs[i] = as_ulong(vload8(0, row + near[i]));
}

INLINE void resample(steps_In0* values, TAKE_INPUT(src), const Columns* columns, int count, int4 crop, int y, int2 size) {
    Taps down = taps_for(y, crop.w, scale_for(crop.w, size.y), false);
    __global const steps_In0* upper = ROW(const steps_In0, src, crop.y + down.near);
    __global const steps_In0* lower = ROW(const steps_In0, src, crop.y + down.far);
    // Halving averages four integers, and then a tie rounds up, or with two channels to even.
    bool halves = all(crop.zw == 2 * size), copies = all(crop.zw == size);
    float tie = halves && steps_CN0 != 2 ? 0.125f : 0;
#define TAP(row, side) row[(long)(side ? columns->far : columns->near)[i] + c]
#if COOPERATIVE
    UNROLL for (int i = 0; i < PIXELS; ++i) {
#elif LINEAR && RESAMPLES_BYTES
    ulong upper_pairs[PIXELS], lower_pairs[PIXELS];
    gather_pairs(upper_pairs, upper, src + LAST_BYTE(src), columns->near, count);
    gather_pairs(lower_pairs, lower, src + LAST_BYTE(src), columns->near, count);
#undef TAP
#define TAP(row, side) ((int)(row##_pairs[i] >> 8 * (side * steps_CN0 + c)) & 255)
    VECTORISE(16) for (int i = 0; i < count; ++i) {
#else
    for (long i = 0; i < count; ++i) {
#endif
#define ACROSS(row) (TAP(row, 0) * columns->weights[0][i] + TAP(row, 1) * columns->weights[1][i])
        UNROLL for (int c = 0; c < steps_CN0; ++c) {
#if !LINEAR
            values[i * steps_CN0 + c] = TAP(upper, 0);
#elif RESAMPLES_BYTES
            int above = WEIGHT(1 - down.share) * (ACROSS(upper) >> 4), below = WEIGHT(down.share) * (ACROSS(lower) >> 4);
            int quarters = (above >> 16) + (below >> 16);
            values[i * steps_CN0 + c] = (quarters + (halves && steps_CN0 == 2 ? 1 + (quarters >> 2 & 1) : 2)) >> 2;
#else
            float mixed = ACROSS(upper) * (1 - down.share) + ACROSS(lower) * down.share;
            values[i * steps_CN0 + c] = copies ? TAP(upper, 0) : SATURATE(float, RESAMPLED, sizeof(steps_In0) < 4 ? mixed + tie : mixed);
#endif
        }
    }
}

#define BEGIN_RESAMPLE Columns columns;
#define RESAMPLE(values)                                                                   \
    steps_In0 values[PIXELS * steps_CN0];                                                  \
    int2 size = (int2)(width / per_pixel, height);                                         \
    if (y == top || y % height == 0) {                                                     \
        if (crops) crop = crops[y / height];                                               \
        find_columns(&columns, first, count, crop, size.x);                                \
    }                                                                                      \
    resample(values, PASS_INPUT(src0), &columns, count, crop, y % height, size);

#endif
