// A 3x3 sharpening filter. Past the border, the nearest pixel is repeated.
__kernel void sharpen(__global const uchar* src, int src_step, int src_offset,
                      __global uchar* dst, int dst_step, int dst_offset, int rows, int cols)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;

#define AT(x, y) CVCL_TO_FLOAT(CVCL_LOAD(src, src_step, src_offset, x, y))
    CVCL_FLOAT around = AT(max(x - 1, 0), y) + AT(min(x + 1, cols - 1), y)
                      + AT(x, max(y - 1, 0)) + AT(x, min(y + 1, rows - 1));
    CVCL_T pixel = CVCL_LOAD(src, src_step, src_offset, x, y);
    CVCL_FLOAT sharp = 5.0f * CVCL_TO_FLOAT(pixel) - around;
    CVCL_STORE(CVCL_KEEP_ALPHA(CVCL_SATURATE(sharp), pixel), dst, dst_step, dst_offset, x, y);
}
