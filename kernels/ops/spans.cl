// A walk over a whole image by a fixed number of work-items, for reductions and histograms.
//
// The including kernel has `src`, `mask`, `cols` and `rows`, and defines VISIT: what to do with
// `values`, a span of up to PIXELS pixels of CN channels, of which pixel i counts if IS_COUNTED(i).

#if HAS_MASK
#define READ_MASK(x, y) READ(marks, uchar, PIXELS, mask, OFFSET(mask, y) + (x), MASK_ALIGNMENT)
#define IS_MARKED(i) (marks[i] != 0)
#else
#define READ_MASK(x, y)
#define IS_MARKED(i) true
#endif

// On a GPU the count is a constant for whole spans, so that only a row's last span is checked.
#define IS_COUNTED(i) ((!COOPERATIVE || (i) < count) & IS_MARKED(i))

// A GPU's work-items take neighbouring spans in turn; a thread takes one long stretch.
#define WALK(VISIT)                                                                                 \
    int spans_per_row = DIVIDE_UP(cols, PIXELS), spans = spans_per_row * rows;                      \
    uint share = DIVIDE_UP(spans, (uint)get_global_size(0));                                        \
    uint first = get_global_id(0) * (COOPERATIVE ? 1 : share);                                      \
    uint end = COOPERATIVE ? spans : min(first + share, (uint)spans);                               \
    for (uint span = first; span < end; span += COOPERATIVE ? get_global_size(0) : 1) {             \
        int y = rows > 1 ? span / spans_per_row : 0, x = (span - y * spans_per_row) * PIXELS;       \
        READ(values, SRC, PIXELS * CN, src, OFFSET(src, y) + x * CN * SIZE(SRC), SRC_ALIGNMENT)     \
        READ_MASK(x, y)                                                                             \
        if (COOPERATIVE && cols - x >= PIXELS) {                                                    \
            const int count = PIXELS;                                                               \
            VISIT                                                                                   \
        } else {                                                                                    \
            const int count = min(PIXELS, cols - x);                                                \
            VISIT                                                                                   \
        }                                                                                           \
    }

#define WALK_INPUT INPUT(src), INPUT(mask), int cols, int rows
