// Helpers for every operation.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define CONVERT(type) JOIN(convert_, type)

#define UNROLL _Pragma("unroll")
#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

#define INPUT(name) __global const uchar* restrict name, int name##_step, int name##_offset
#define OUTPUT(name) __global uchar* restrict name, int name##_step, int name##_offset
#define ROW(type, image, y) ((__global type*)(image + (image##_offset + (y) * image##_step)))

// Four bytes from any address, as aligned words: a GPU would otherwise load each byte alone.
// It may read the three bytes after them.
INLINE uchar4 load_bytes4(__global const uchar* bytes) {
    uint skew = (uint)(size_t)bytes & 3;
    __global const uint* words = (__global const uint*)(bytes - skew);
    uint low = words[0], high = skew ? words[1] : 0;
    return as_uchar4((uint)(upsample(high, low) >> (8 * skew)));
}
