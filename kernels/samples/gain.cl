// Multiplies every colour: image-scan run gain.cl in.png -o out.png --arg gain=1.5
__kernel void gain(__global const uchar* src, int src_step, int src_offset,
                   __global uchar* dst, int dst_step, int dst_offset, int rows, int cols,
                   float gain)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;

    CVCL_T pixel = CVCL_LOAD(src, src_step, src_offset, x, y);
    CVCL_FLOAT scaled = CVCL_TO_FLOAT(pixel) * gain;
    CVCL_STORE(CVCL_KEEP_ALPHA(CVCL_SATURATE(scaled), pixel), dst, dst_step, dst_offset, x, y);
}
