// Lets one kernel serve every pixel type. The host defines CVCL_SRC_T, _T1, _CN, _TSIZE, _T1SIZE,
// _DEPTH, _IS_FLOAT and _WHITE, and the same for CVCL_DST. Every name here starts with CVCL_.

#if CVCL_SRC_T1SIZE == 8 || CVCL_DST_T1SIZE == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define CVCL_JOIN_NOW(a, b) a##b
#define CVCL_JOIN(a, b) CVCL_JOIN_NOW(a, b)

#define CVCL_T CVCL_SRC_T
#define CVCL_T1 CVCL_SRC_T1
#define CVCL_CN CVCL_SRC_CN
#define CVCL_WHITE CVCL_SRC_WHITE

#define CVCL_ADDRESS(byte, image, step, offset, x, y, size) \
    ((__global byte*)(image) + ((offset) + (y) * (step) + (x) * (size)))

// vloadn and vstoren need no alignment and treat three channels as packed.
#if CVCL_SRC_CN == 1
#define CVCL_FLOAT float
#define CVCL_READ(pixel) (*(pixel))
#else
#define CVCL_FLOAT CVCL_JOIN(float, CVCL_SRC_CN)
#define CVCL_READ(pixel) CVCL_JOIN(vload, CVCL_SRC_CN)(0, pixel)
#endif

#if CVCL_DST_CN == 1
#define CVCL_WRITE(value, pixel) (*(pixel) = (value))
#else
#define CVCL_WRITE(value, pixel) CVCL_JOIN(vstore, CVCL_DST_CN)(value, 0, pixel)
#endif

#define CVCL_LOAD(image, step, offset, x, y) \
    CVCL_READ((__global const CVCL_SRC_T1*)CVCL_ADDRESS(const uchar, image, step, offset, x, y, CVCL_SRC_TSIZE))

#define CVCL_STORE(value, image, step, offset, x, y) \
    CVCL_WRITE((CVCL_DST_T)(value), (__global CVCL_DST_T1*)CVCL_ADDRESS(uchar, image, step, offset, x, y, CVCL_DST_TSIZE))

#define CVCL_TO_FLOAT(pixel) CVCL_JOIN(convert_, CVCL_FLOAT)(pixel)

#if CVCL_DST_IS_FLOAT
#define CVCL_SATURATE(value) CVCL_JOIN(convert_, CVCL_DST_T)(value)
#else
#define CVCL_SATURATE(value) CVCL_JOIN(CVCL_JOIN(convert_, CVCL_DST_T), _sat_rte)(value)
#endif
