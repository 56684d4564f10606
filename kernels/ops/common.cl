// Helpers for every operation.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define CONVERT(type) JOIN(convert_, type)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define SIZE(type) ((int)sizeof(type))
// Unlike the built-in functions, these never stop a CPU's compiler from vectorising a loop.
#define LESSER(a, b) ((b) < (a) ? (b) : (a))
#define GREATER(a, b) ((b) > (a) ? (b) : (a))

#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

#if MAY_ALIAS
#define UNALIASED
#else
#define UNALIASED restrict
#endif

// An input's `last` is the offset of its last byte. On a GPU its buffer ends on a multiple of 16.
#define INPUT(name) INPUT_AS(UNALIASED, name)
#define OUTPUT(name) OUTPUT_AS(UNALIASED, name)
// Helpers take them without `restrict`, which Oclgrind cannot follow into an inlined function.
#define INPUT_AS(qualifier, name) __global const uchar* qualifier name, int name##_step, int name##_offset, int name##_last
#define OUTPUT_AS(qualifier, name) __global uchar* qualifier name, int name##_step, int name##_offset
#define TAKE_INPUT(name) INPUT_AS(, name)
#define TAKE_OUTPUT(name) OUTPUT_AS(, name)
#define PASS_INPUT(name) name, name##_step, name##_offset, name##_last
#define PASS_OUTPUT(name) name, name##_step, name##_offset
#define OFFSET(image, y) (image##_offset + (y) * image##_step)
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

// `saturate_cast` to DST, whose range is DST_MIN to DST_MAX if it is an integer. NaN gives DST_MIN.
#ifdef DST_MAX
#define WITHIN_DST(type, v) v = GREATER((type)DST_MIN, v), v = LESSER((type)DST_MAX, v)
INLINE DST from_int(int v) { return WITHIN_DST(int, v); }
INLINE DST from_long(long v) { return WITHIN_DST(long, v); }
INLINE DST from_float(float v) {
    if (sizeof(DST) == 4) return isnan(v) ? DST_MIN : convert_int_sat_rte(v);
    WITHIN_DST(float, v);
    return as_int(v + FLOAT_SHIFT) - as_int(FLOAT_SHIFT);
}
#ifdef cl_khr_fp64
INLINE DST from_double(double v) {
    WITHIN_DST(double, v);
    return (int)as_long(v + DOUBLE_SHIFT);
}
#endif
#else
#define from_int(v) ((DST)(v))
#define from_long(v) ((DST)(v))
#define from_float(v) ((DST)(v))
#define from_double(v) ((DST)(v))
#endif
