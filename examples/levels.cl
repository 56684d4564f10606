// Two kernels for bytes, in OpenCV's form. Both take OFFSET from the build options or a preamble.

__kernel void brighten(__global uchar* image, int step, int offset, int rows, int cols) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;
    image[offset + y * step + x] = add_sat(image[offset + y * step + x], (uchar)OFFSET);
}

__kernel void darken(__global uchar* image, int step, int offset, int rows, int cols) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= cols || y >= rows) return;
    image[offset + y * step + x] = sub_sat(image[offset + y * step + x], (uchar)OFFSET);
}
