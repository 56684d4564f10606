// Edge strength, |dx| + |dy| of the Sobel filter. Past the border, the nearest pixel is repeated.
__kernel void edges(__global const uchar* src, int src_step, int src_offset,
                    __global uchar* dst, int dst_step, int dst_offset, int rows, int cols)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;

    int left = max(x - 1, 0), right = min(x + 1, cols - 1);
    int up = max(y - 1, 0), down = min(y + 1, rows - 1);
#define AT(x, y) CVCL_TO_FLOAT(CVCL_LOAD(src, src_step, src_offset, x, y))
#define COLUMN(x) (AT(x, up) + 2.0f * AT(x, y) + AT(x, down))
#define ROW(y) (AT(left, y) + 2.0f * AT(x, y) + AT(right, y))
    CVCL_FLOAT strength = fabs(COLUMN(right) - COLUMN(left)) + fabs(ROW(down) - ROW(up));
    CVCL_T pixel = CVCL_LOAD(src, src_step, src_offset, x, y);
    CVCL_STORE(CVCL_KEEP_ALPHA(CVCL_SATURATE(strength), pixel), dst, dst_step, dst_offset, x, y);
}
