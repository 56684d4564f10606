// Helpers for every operation. Every program starts with this file and `load.cl`, and defines:
//
//   COOPERATIVE   1 where a work-group's items run side by side, as on a GPU; 0 where each is a thread
//   LANES         the values that a CPU's compiler should put in one vector
//   MAY_ALIAS     1 if the destination may be a source; it may be left out

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Unrolling and vectorising are wishes, and wide vectors never cross a call that is not inlined.
// A condition on a setting is constant by design.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wpass-failed"
#pragma clang diagnostic ignored "-Wpsabi"
#pragma clang diagnostic ignored "-Wconstant-logical-operand"
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define CONVERT(type) JOIN(convert_, type)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define SIZE(type) ((int)sizeof(type))
// Unlike the built-in functions, these never stop a CPU's compiler from vectorising a loop.
#define LESSER(a, b) ((b) < (a) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) ? (b) : (a))
#define PLUS(a, b) ((a) + (b))

// These pass over NaN, in whatever order the values come.
#if COOPERATIVE
#define LESSER_NUMBER fmin
#define GREATER_NUMBER fmax
#else
#define LESSER_NUMBER(a, b) ((((b) < (a)) | ((a) != (a))) ? (b) : (a))
#define GREATER_NUMBER(a, b) ((((b) > (a)) | ((a) != (a))) ? (b) : (a))
#endif

#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

// Intel's CPU runtime would run 16 work-items as one, on the caller's stack, which 16 copies of a
// thread's spans overflow.
#if !COOPERATIVE && defined cl_intel_vec_len_hint
#define __kernel __kernel __attribute__((intel_vec_len_hint(1)))
#endif

#if MAY_ALIAS
#define UNALIASED
#else
#define UNALIASED restrict
#endif

// A `place` holds an image's step, its offset and the offset of its last byte, since each argument
// adds to the cost of a launch. On a GPU an input's buffer ends on a multiple of 16.
#define INPUT(name) INPUT_AS(UNALIASED, name)
#define OUTPUT(name) OUTPUT_AS(UNALIASED, name)
// Helpers take them without `restrict`, which Oclgrind cannot follow into an inlined function.
#define INPUT_AS(qualifier, name) __global const uchar* qualifier name, int4 name##_place
#define OUTPUT_AS(qualifier, name) __global uchar* qualifier name, int4 name##_place
#define TAKE_INPUT(name) INPUT_AS(, name)
#define TAKE_OUTPUT(name) OUTPUT_AS(, name)
#define PASS_INPUT(name) name, name##_place
#define PASS_OUTPUT(name) name, name##_place
#define OFFSET(image, y) (image##_place.s1 + (y) * image##_place.s0)
#define LAST_BYTE(image) image##_place.s2
#define ROW(type, image, y) ((__global type*)(image + OFFSET(image, y)))

// Element `index` of a four-vector, without putting the vector in memory.
#define LANE(vector, index) \
    ((index) == 0 ? (vector).s0 : (index) == 1 ? (vector).s1 : (index) == 2 ? (vector).s2 : (vector).s3)

// Adding this leaves a small number, rounded half to even, in a float's low bits. A GPU does that
// several times faster than it converts, and a CPU's compiler can vectorise it.
#define FLOAT_SHIFT 12582912.0f
#define DOUBLE_SHIFT 6755399441055744.0

#if COOPERATIVE
#define TO_FLOAT(v) (sizeof(v) < 4 ? as_float(as_int(FLOAT_SHIFT) + (int)(v)) - FLOAT_SHIFT : (float)(v))
#else
#define TO_FLOAT(v) ((float)(v))
#endif

// A value in the type that a function computes in.
#define AS_WORK(type, v) JOIN(AS_WORK_, type)(v)
#define AS_WORK_int(v) ((int)(v))
#define AS_WORK_long(v) ((long)(v))
#define AS_WORK_float(v) TO_FLOAT(v)
#define AS_WORK_double(v) ((double)(v))

// `saturate_cast<to>` of an int, long, float or double. NaN gives an integer type's least value.
#define SATURATE(from, to, v) JOIN(JOIN(from, _to_), to)(v)

#ifdef cl_khr_fp64
#define WITH_DOUBLE(code) code
#else
#define WITH_DOUBLE(code)
#endif

#define WITHIN(type, v, low, high) v = GREATER((type)(low), v), v = LESSER((type)(high), v)
#define TO_INTEGER(to, low, high)                                                     \
    INLINE to int_to_##to(int v) { return WITHIN(int, v, low, high); }                \
    INLINE to long_to_##to(long v) { return WITHIN(long, v, low, high); }             \
    INLINE to float_to_##to(float v) {                                                \
        if (sizeof(to) == 4) return isnan(v) ? low : convert_int_sat_rte(v);          \
        WITHIN(float, v, low, high);                                                  \
        return as_int(v + FLOAT_SHIFT) - as_int(FLOAT_SHIFT);                         \
    }                                                                                 \
    WITH_DOUBLE(INLINE to double_to_##to(double v) {                                  \
        WITHIN(double, v, low, high);                                                 \
        return (int)as_long(v + DOUBLE_SHIFT);                                        \
    })
TO_INTEGER(uchar, 0, UCHAR_MAX)
TO_INTEGER(char, SCHAR_MIN, SCHAR_MAX)
TO_INTEGER(ushort, 0, USHRT_MAX)
TO_INTEGER(short, SHRT_MIN, SHRT_MAX)
TO_INTEGER(int, INT_MIN, INT_MAX)

#define long_to_long (long)
#define int_to_float (float)
#define float_to_float (float)
#define double_to_float (float)
#define double_to_double (double)

// The arguments of a chain of per-pixel steps, which the host writes as a function of that name.
#define CHAIN_INPUT(name) , __global const uchar* restrict name##_table, name##_Numbers name##_numbers

// For a chain's source n, copies pixel i of `span<n>` to `pixel<n>`, and passes that on.
#define TAKE_PIXEL_OF(name, n)             \
    name##_In##n pixel##n[name##_CN##n]; \
    UNROLL for (int c = 0; c < name##_CN##n; ++c) pixel##n[c] = span##n[i * name##_CN##n + c];
#define PASS_PIXEL(n) pixel##n,
