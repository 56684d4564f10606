// Per-pixel operations: each work-item applies STEP to a span of PIXELS pixels.
//
// SRC, SRC_CN, DST, DST_CN: the pixel types. An operation that treats all channels alike sees an
// image with one. `width` counts the destination's values.

typedef struct {
    WORK at[4];
} Numbers;

__kernel void map(INPUT(src), INPUT(other), OUTPUT(dst), int width, int rows,
                  __global const uchar* restrict table, Numbers p) {
    BEGIN_STORE
    int first = (int)get_global_id(0) * PIXELS, x = first * DST_CN;
    int top = (int)get_global_id(1) * ITEM_ROWS;
    for (int y = top; y < top + ITEM_ROWS && y < rows && x < width; ++y) {
        READ(a, SRC, PIXELS * SRC_CN, src, OFFSET(src, y) + first * SRC_CN * SIZE(SRC), SRC_ALIGNMENT)
#if HAS_OTHER
        READ(b, SRC, PIXELS * SRC_CN, other, OFFSET(other, y) + first * SRC_CN * SIZE(SRC), SRC_ALIGNMENT)
#endif
        SPAN_TO_STORE(out, x, y)
        EACH(i, PIXELS, LESSER(PIXELS, (width - x) / DST_CN)) {
            // A pixel is read whole before any of it is written, so this may run in place.
            DST pixel[DST_CN];
            UNROLL for (int c = 0; c < DST_CN; ++c) pixel[c] = STEP((a + i * SRC_CN), (b + i * SRC_CN), c);
            UNROLL for (int c = 0; c < DST_CN; ++c) out[i * DST_CN + c] = pixel[c];
        }
        PUT(out, 0, x, y)
    }
    int span = (int)get_local_size(0) * STORE_SPAN, left = (int)get_group_id(0) * span;
    END_STORE(left, left + min(span, width - left), top)
}
