// Per-pixel operations: each work-item applies the chain `steps` to a span of PIXELS pixels.
//
// A chain that treats all channels alike sees images with one. `width` and `rows` are the
// destination's, in values. The result has `lines` rows, in images of `height` each.
//
// Expects `store.cl`, the chain, PIXELS, and:
//   SOURCES(DO), ALIGNMENTn   each source's number n, and its known alignment
//   DST_CN                    the result's channels
//   PLANAR                    whether each image is stored as one channel's rows after another's
//   ITEM_ROWS                 the rows of a thread

#define SOURCE_INPUT(n) INPUT(src##n),
#define SOURCE_VALUES(n) (PIXELS * steps_CN##n)
#define READ_SOURCE(n) \
    READ(span##n, steps_In##n, SOURCE_VALUES(n), src##n, OFFSET(src##n, y) + first * steps_CN##n * SIZE(steps_In##n), ALIGNMENT##n)
// A pixel is read whole before any of it is written, so this may run in place.
#define TAKE_PIXEL(n) TAKE_PIXEL_OF(steps, n)

// Runs `use` for each channel `c` of each pixel `i`, with the result in `pixel`.
#define EACH_RESULT(use)                                                  \
    EACH(i, PIXELS, count) {                                              \
        SOURCES(TAKE_PIXEL)                                               \
        DST pixel[DST_CN];                                                \
        steps(SOURCES(PASS_PIXEL) pixel, steps_table, &steps_numbers);    \
        UNROLL for (int c = 0; c < DST_CN; ++c) use;                      \
    }

#define PLANE_ROW(c) ((y / height * DST_CN + (c)) * height + y % height)

__kernel void map(SOURCES(SOURCE_INPUT) OUTPUT(dst), int width, int rows, int lines, int height
                  CHAIN_INPUT(steps)) {
    BEGIN_STORE
    const int per_pixel = PLANAR ? 1 : DST_CN;
    int first = (int)get_global_id(0) * PIXELS, x = first * per_pixel, top = (int)get_global_id(1) * ITEM_ROWS;
    int count = LESSER(PIXELS, width / per_pixel - first);
    for (int y = top; y < top + ITEM_ROWS && y < lines && count > 0; ++y) {
        SOURCES(READ_SOURCE)
#if !PLANAR
        SPAN_TO_STORE(out, x, y)
        EACH_RESULT(out[i * DST_CN + c] = pixel[c])
        PUT(out, 0, x, y)
#elif COOPERATIVE && STORE_WORDS == 4
        DST planes[DST_CN][PIXELS];
        EACH_RESULT(planes[c][i] = pixel[c])
        UNROLL for (int c = 0; c < DST_CN; ++c) PUT(planes[c], 0, x, PLANE_ROW(c))
#else
        __global DST* planes[DST_CN];
        UNROLL for (int c = 0; c < DST_CN; ++c) planes[c] = ROW(DST, dst, PLANE_ROW(c)) + x;
        EACH_RESULT(if (!COOPERATIVE || i < count) planes[c][i] = pixel[c])
#endif
    }
    int span = (int)get_local_size(0) * STORE_SPAN, left = (int)get_group_id(0) * span;
    END_STORE(left, left + min(span, width - left), top)
}
