// Fetches each pixel of the result through a sampler, and applies the chain `steps` to it.
//
// It expects taps.cl, and:
//   Sampler, start_sampler, sample   scaled.cl or warped.cl, whose arguments are SAMPLER_INPUT
//   Common                           what those keep in local memory
//   DST, DST_CN                      the result's type
//   TAKES_CROPS                      the result is several images of `rows` each, one under another
//   PLANAR                           each image is stored with its channels one under another
//   STAGED                           the block is stored at the end; rows are whole aligned vectors

#define BLOCK_VECTORS (BLOCK_X * DST_CN * SIZE(DST) / 16)

// Applies the steps to the span in row `y`, and leaves it in `dst` or in the stage.
INLINE void finish(const SRC* span0, Share share, int y, __local DST* stage, TAKE_OUTPUT(dst),
                   __global const uchar* table, const steps_Numbers* numbers) {
    EACH(i, PIXELS, share.count) {
        TAKE_PIXEL_OF(steps, 0)
        DST pixel[DST_CN];
        steps(pixel0, pixel, table, numbers);
        bool is_wanted = !COOPERATIVE || (share.x + i * GROUP_X < share.cols && y < share.rows);
        UNROLL for (int c = 0; c < DST_CN; ++c) {
            if (STAGED) stage[((y - share.top) * BLOCK_X + share.x - share.left + i * GROUP_X) * DST_CN + c] = pixel[c];
            else if (!is_wanted) continue;
            else if (PLANAR) (ROW(DST, dst, (share.image * DST_CN + c) * share.rows + y) + share.x)[i * GROUP_X] = pixel[c];
            else (ROW(DST, dst, share.image * share.rows + y) + share.x * DST_CN)[i * GROUP_X * DST_CN + c] = pixel[c];
        }
    }
}

// Stores of one channel at a time would each cover only part of a memory sector.
INLINE void store_block(Share share, __local const uint4* stage, TAKE_OUTPUT(dst)) {
    barrier(CLK_LOCAL_MEM_FENCE | (MAY_ALIAS ? CLK_GLOBAL_MEM_FENCE : 0));
    const int pixel_bytes = DST_CN * SIZE(DST);
    UNROLL for (uint first = 0; first < BLOCK_VECTORS * BLOCK_Y; first += GROUP_X * GROUP_Y) {
        uint i = first + item_number();
        int y = share.top + i / BLOCK_VECTORS, byte = share.left * pixel_bytes + i % BLOCK_VECTORS * 16;
        if (i < BLOCK_VECTORS * BLOCK_Y && y < share.rows && byte < share.cols * pixel_bytes)
            *(__global uint4*)(dst + (uint)(OFFSET(dst, share.image * share.rows + y) + byte)) = stage[i];
    }
}

__kernel GROUP_SIZE(GROUP_X, GROUP_Y) void gather(INPUT(src), OUTPUT(dst), int cols, int rows
                                                  CHAIN_INPUT(steps) SAMPLER_INPUT) {
    __local uint4 stage[STAGED ? BLOCK_VECTORS * BLOCK_Y : 1];
    __local Common common;
    int band = get_group_id(1), bands = DIVIDE_UP(rows, BLOCK_Y), image = TAKES_CROPS ? band / bands : 0;
    int left = (int)get_group_id(0) * BLOCK_X, top = (band - image * bands) * BLOCK_Y;
    Share share = {image, cols, rows, left, top, left + (int)get_local_id(0), LESSER(PIXELS, cols - left)};
    Sampler sampler;
    start_sampler(&sampler, &common, share, PASS_INPUT(src) PASS_SAMPLER_INPUT);
    // Unrolled rows would take more registers than they repay.
    PRAGMA(unroll 1)
    for (int r = 0; r < (COOPERATIVE ? ITEM_ROWS : LESSER(ITEM_ROWS, rows - top)); ++r) {
        int y = top + r * GROUP_Y + (int)get_local_id(1);
        SRC values[PIXELS * CN];
        sample(values, &sampler, &common, share, y, PASS_INPUT(src) PASS_SAMPLER_INPUT);
        finish(values, share, y, (__local DST*)stage, PASS_OUTPUT(dst), steps_table, &steps_numbers);
    }
    if (STAGED) store_block(share, stage, PASS_OUTPUT(dst));
}
