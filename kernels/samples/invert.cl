// The negative of an image's colours: cv::bitwise_not for integers, 1 - value for floats.
__kernel void invert(__global const uchar* src, int src_step, int src_offset,
                     __global uchar* dst, int dst_step, int dst_offset, int rows, int cols)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;

    CVCL_T pixel = CVCL_LOAD(src, src_step, src_offset, x, y);
#if CVCL_SRC_IS_FLOAT
    CVCL_T negative = (CVCL_T)CVCL_WHITE - pixel;
#else
    CVCL_T negative = ~pixel;
#endif
    CVCL_STORE(CVCL_KEEP_ALPHA(negative, pixel), dst, dst_step, dst_offset, x, y);
}
