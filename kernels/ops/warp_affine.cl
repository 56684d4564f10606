// A term of the column plus a term of the row. The table has them for both axes, with 10 fractional
// bits. Their sum wraps around, as OpenCV's does.
INLINE int warp_affine(int x, int y, int axis, Work first_row, __global const uint* table) {
    return (int)(table[2 * x + axis] + table[2 * (first_row + y) + axis]) >> (10 - FRACTION_BITS);
}
