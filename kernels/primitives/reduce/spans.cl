// A traversal of whole images by a fixed number of work-items, for reductions and histograms.
//
// Expects IMAGES(DO), which names each image's number n; its SRCn, CNn and ALIGNMENTn; PIXELS; and
// IS_MARKED(i), which reads the mask. TRAVERSE runs its argument for each span of `count` pixels
// at (x, y). They are in `span0`, `span1` and so on, and pixel i counts if IS_COUNTED(i).

#define IMAGE_INPUT(n) INPUT(src##n),
#define TRAVERSAL_INPUT IMAGES(IMAGE_INPUT) int cols, int rows
#define READ_SPAN(n) \
    READ(span##n, SRC##n, PIXELS * CN##n, src##n, OFFSET(src##n, y) + x * CN##n * SIZE(SRC##n), ALIGNMENT##n)

// On a GPU the count is a constant for whole spans, so that only a row's last span is checked.
#define IS_COUNTED(i) ((!COOPERATIVE || (i) < count) & IS_MARKED(i))

// A GPU's work-items take neighbouring spans in turn; a thread takes one long stretch.
#define TRAVERSE(VISIT)                                                                             \
    int spans_per_row = DIVIDE_UP(cols, PIXELS), spans = spans_per_row * rows;                      \
    uint share = DIVIDE_UP(spans, (uint)get_global_size(0));                                        \
    uint first = get_global_id(0) * (COOPERATIVE ? 1 : share);                                      \
    uint end = COOPERATIVE ? spans : min(first + share, (uint)spans);                               \
    for (uint span = first; span < end; span += COOPERATIVE ? get_global_size(0) : 1) {             \
        int y = rows > 1 ? span / spans_per_row : 0, x = (span - y * spans_per_row) * PIXELS;       \
        IMAGES(READ_SPAN)                                                                           \
        if (COOPERATIVE && cols - x >= PIXELS) {                                                    \
            const int count = PIXELS;                                                               \
            VISIT                                                                                   \
        } else {                                                                                    \
            const int count = min(PIXELS, cols - x);                                                \
            VISIT                                                                                   \
        }                                                                                           \
    }

// Joins the `own` of a group's first `items` work-items, a power of two, into that of the first.
// Each round has its own stretch of the array `shared`, so one barrier is enough.
#define JOIN_IN_GROUP(own, join, shared, items)                                                  \
    UNROLL for (int half_ = (items) / 2, item_ = get_local_id(0); half_ > 0; half_ /= 2) {      \
        if (item_ >= half_ && item_ < 2 * half_) shared[item_] = own;                            \
        barrier(CLK_LOCAL_MEM_FENCE);                                                            \
        if (item_ < half_) own = join(own, shared[item_ + half_]);                               \
    }
