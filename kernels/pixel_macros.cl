// Lets one kernel serve every pixel type. The host defines CVCL_SRC_T, _T1, _CN, _TSIZE, _T1SIZE,
// _DEPTH, _IS_FLOAT and _WHITE, and the same for CVCL_DST. Every name here starts with CVCL_.

#if CVCL_SRC_T1SIZE == 8 || CVCL_DST_T1SIZE == 8
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// The fixed parts are pasted before they can expand, since a kernel may define `vload` itself.
#define CVCL_PASTE(a, b, c) a##b##c
#define CVCL_FLOAT_OF(lanes) CVCL_PASTE(float, lanes, )
#define CVCL_VLOAD(lanes) CVCL_PASTE(vload, lanes, )
#define CVCL_VSTORE(lanes) CVCL_PASTE(vstore, lanes, )
#define CVCL_VLOAD_HALF(lanes) CVCL_PASTE(vload_half, lanes, )
#define CVCL_VSTORE_HALF(lanes) CVCL_PASTE(vstore_half, lanes, )
#define CVCL_CONVERT(type) CVCL_PASTE(convert_, type, )
#define CVCL_CONVERT_SATURATED(type) CVCL_PASTE(convert_, type, _sat_rte)

#define CVCL_T CVCL_SRC_T
#define CVCL_T1 CVCL_SRC_T1
#define CVCL_CN CVCL_SRC_CN
#define CVCL_WHITE CVCL_SRC_WHITE

#if CVCL_SRC_CN == 1
#define CVCL_SRC_LANES
#else
#define CVCL_SRC_LANES CVCL_SRC_CN
#endif

#if CVCL_DST_CN == 1
#define CVCL_DST_LANES
#else
#define CVCL_DST_LANES CVCL_DST_CN
#endif

#define CVCL_FLOAT CVCL_FLOAT_OF(CVCL_SRC_LANES)

#define CVCL_ADDRESS(byte, image, step, offset, x, y, size) \
    ((__global byte*)(image) + ((offset) + (y) * (step) + (x) * (size)))

// vloadn and vstoren need no alignment and treat three channels as packed. Most devices cannot
// compute with half, so a 16F pixel is a float between its load and its store.
#if CVCL_SRC_IS_FLOAT && CVCL_SRC_T1SIZE == 2
#undef CVCL_SRC_T
#define CVCL_SRC_T CVCL_FLOAT
#define CVCL_READ(pixel) CVCL_VLOAD_HALF(CVCL_SRC_LANES)(0, pixel)
#elif CVCL_SRC_CN == 1
#define CVCL_READ(pixel) (*(pixel))
#else
#define CVCL_READ(pixel) CVCL_VLOAD(CVCL_SRC_CN)(0, pixel)
#endif

#if CVCL_DST_IS_FLOAT && CVCL_DST_T1SIZE == 2
#undef CVCL_DST_T
#define CVCL_DST_T CVCL_FLOAT_OF(CVCL_DST_LANES)
#define CVCL_WRITE(value, pixel) CVCL_VSTORE_HALF(CVCL_DST_LANES)(value, 0, pixel)
#elif CVCL_DST_CN == 1
#define CVCL_WRITE(value, pixel) (*(pixel) = (value))
#else
#define CVCL_WRITE(value, pixel) CVCL_VSTORE(CVCL_DST_CN)(value, 0, pixel)
#endif

#define CVCL_LOAD(image, step, offset, x, y) \
    CVCL_READ((__global const CVCL_SRC_T1*)CVCL_ADDRESS(const uchar, image, step, offset, x, y, CVCL_SRC_TSIZE))

#define CVCL_STORE(value, image, step, offset, x, y) \
    CVCL_WRITE((CVCL_DST_T)(value), (__global CVCL_DST_T1*)CVCL_ADDRESS(uchar, image, step, offset, x, y, CVCL_DST_TSIZE))

#define CVCL_TO_FLOAT(pixel) CVCL_CONVERT(CVCL_FLOAT)(pixel)

#if CVCL_DST_IS_FLOAT
#define CVCL_SATURATE(value) CVCL_CONVERT(CVCL_DST_T)(value)
#else
#define CVCL_SATURATE(value) CVCL_CONVERT_SATURATED(CVCL_DST_T)(value)
#endif

// Alpha is the last of two or four channels. It keeps its opacity, so it is scaled to a new depth.
#if CVCL_SRC_DEPTH == CVCL_DST_DEPTH
#define CVCL_RESCALED(pixel) (pixel)
#else
#define CVCL_RESCALED(pixel) \
    CVCL_SATURATE(CVCL_TO_FLOAT(pixel) * ((float)CVCL_DST_WHITE / CVCL_SRC_WHITE))
#endif

#if CVCL_SRC_CN == 2 && CVCL_DST_CN == 2
#define CVCL_KEEP_ALPHA(value, pixel) ((CVCL_DST_T)((value).s0, CVCL_RESCALED(pixel).s1))
#elif CVCL_SRC_CN == 4 && CVCL_DST_CN == 4
#define CVCL_KEEP_ALPHA(value, pixel) ((CVCL_DST_T)((value).s012, CVCL_RESCALED(pixel).s3))
#else
#define CVCL_KEEP_ALPHA(value, pixel) (value)
#endif
