// The per-pixel steps. Each gives channel `c` of a result from the pixels `a` and `b`, the numbers
// `p.at` (of type WORK) and the buffer `table`. Each use of a step defines STEP_SRC, STEP_SRC_CN,
// STEP_DST and WORK for itself.

// p.at[0] is the threshold, p.at[1] the maximum. Otsu's threshold is found on the device.
#define LIMIT (LIMIT_IN_TABLE ? (STEP_SRC)*(__global const int*)table : (STEP_SRC)p.at[0])
// p.at[2] is set for a threshold below every value, which STEP_SRC cannot hold.
#define IS_ABOVE(v) ((v) > LIMIT | p.at[2] != 0)
#define IS_AT_MOST(v) ((v) <= LIMIT & p.at[2] == 0)
#define THRESHOLD_BINARY(a, b, c) (IS_ABOVE(a[c]) ? (STEP_SRC)p.at[1] : (STEP_SRC)0)
#define THRESHOLD_BINARY_INV(a, b, c) (IS_AT_MOST(a[c]) ? (STEP_SRC)p.at[1] : (STEP_SRC)0)
#define THRESHOLD_TRUNC(a, b, c) (IS_ABOVE(a[c]) ? (STEP_SRC)(LIMIT_IN_TABLE ? LIMIT : p.at[1]) : a[c])
#define THRESHOLD_TOZERO(a, b, c) (IS_ABOVE(a[c]) ? a[c] : (STEP_SRC)0)
#define THRESHOLD_TOZERO_INV(a, b, c) (IS_AT_MOST(a[c]) ? a[c] : (STEP_SRC)0)

#define FROM_WORK(v) SATURATE(WORK, STEP_DST, v)
#define TO_WORK(v) JOIN(TO_WORK_, WORK)(v)
#define TO_WORK_int(v) ((int)(v))
#define TO_WORK_long(v) ((long)(v))
#define TO_WORK_float(v) TO_FLOAT(v)
#define TO_WORK_double(v) ((double)(v))

#define CAST(a, b, c) FROM_WORK(TO_WORK(a[c]))
#define SCALE(a, b, c) FROM_WORK(fma(TO_WORK(a[c]), p.at[0], p.at[1]))
#define ADD(a, b, c) FROM_WORK(TO_WORK(a[c]) + p.at[c])
#define MULTIPLY(a, b, c) FROM_WORK(TO_WORK(a[c]) * p.at[c])
#define DIVIDE(a, b, c) FROM_WORK(TO_WORK(a[c]) / p.at[c])
// A GPU's exact root has a slow path for zero, which flat areas are full of.
#define ROOT(square) (COOPERATIVE ? sqrt(square == 0 ? 1 : square) * (square != 0) : sqrt(square))
#define MAGNITUDE(a, b, c) ROOT(fma(a[c], a[c], b[c] * b[c]))

#define COMPARE(a, b, c) (a[c] RELATION b[c] ? 255 : 0)
// p.at[1] and p.at[2] are the results for true and false.
#define COMPARE_WITH_NUMBER(a, b, c) (a[c] RELATION (STEP_SRC)p.at[0] ? (uchar)p.at[1] : (uchar)p.at[2])

#define LOOK_UP(a, b, c) ((__global const STEP_DST*)table)[(uchar)a[c] * TABLE_CN + c % TABLE_CN]

// BLUE is 0 or 2. OpenCV's integer weights have 15 fractional bits.
#define GRAY_int(a) ((a[BLUE] * 3735u + a[1] * 19235u + a[BLUE ^ 2] * 9798u + (1u << 14)) >> 15)
#define GRAY_float(a) fma(a[2], BLUE ? 0.114f : 0.299f, fma(a[1], 0.587f, a[0] * (BLUE ? 0.299f : 0.114f)))
#define GRAY(a, b, c) JOIN(GRAY_, WORK)(a)
// p.at[0] is the alpha of an opaque pixel.
#define REORDER(a, b, c) \
    (c == 3 && STEP_SRC_CN < 4 ? (STEP_SRC)p.at[0] : a[STEP_SRC_CN == 1 ? 0 : c & 1 ? c % STEP_SRC_CN : c ^ BLUE])
