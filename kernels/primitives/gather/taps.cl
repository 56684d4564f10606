// The source pixels that an interpolator reads.
//
// It expects the chain `steps`, whose one source is the gathered pixel, and:
//   SRC               the type of its values
//   LINEAR            a result mixes 2x2 pixels; otherwise it copies one
//   PACKED            LINEAR, and the values are bytes
//   PIXELS            in a work-item's span
//   ITEM_ROWS         the spans that a work-item makes, GROUP_Y rows apart
//   GROUP_X, GROUP_Y  the work-group

#define CN steps_CN0
#define PIXEL_BYTES (CN * SIZE(SRC))

// A work-group makes one block of the result. A span's pixels lie GROUP_X apart, so that
// neighbouring work-items read and write neighbouring pixels.
#define BLOCK_X (GROUP_X * PIXELS)
#define BLOCK_Y (GROUP_Y * ITEM_ROWS)

// A work-item's share of the result.
typedef struct {
    // Which image of the result, and the size of each.
    int image, cols, rows;
    // The corner of its block.
    int left, top;
    // The first column of its spans, and on a CPU their pixels.
    int x, count;
} Share;

INLINE int item_number(void) { return (int)get_local_id(1) * GROUP_X + (int)get_local_id(0); }

// A place along one side of the source: a pixel, and the way from there to the next.
typedef struct {
    int pixel;
    float fraction;
} Place;

// A Pair holds the values of a left and a right pixel.
#if PACKED

typedef ulong Pair;

INLINE int tap(Pair pair, int index) { return (uint)(pair >> 32 * (index / 4)) >> 8 * (index % 4) & 255; }

INLINE Pair with_tap(Pair pair, int index, SRC value) { return pair | (ulong)value << 8 * index; }

// The most bytes from its offset on that `read_pair` touches.
#define PAIR_REACH 12

INLINE Pair read_pair(__global const uchar* src, uint offset) {
#if COOPERATIVE
    __global const uint* words = (__global const uint*)(src + (offset & ~3));
    uint high = CN > 2 ? straddle(words[1], words[2], offset & 3) : 0;
    return upsample(high, straddle(words[0], words[1], offset & 3));
#else
    return as_ulong(vload8(0, src + offset));
#endif
}

#else

typedef struct {
    SRC at[2 * CN];
} Pair;

INLINE SRC tap(Pair pair, int index) { return pair.at[index]; }

INLINE Pair with_tap(Pair pair, int index, SRC value) {
    pair.at[index] = value;
    return pair;
}

#endif

// Either pixel may lie anywhere. The right one is read only if LINEAR.
INLINE Pair read_apart(__global const uchar* src, uint left, uint right) {
    Pair pair = {0};
    UNROLL for (int c = 0; c < CN; ++c) {
        pair = with_tap(pair, c, ((__global const SRC*)(src + left))[c]);
        if (LINEAR) pair = with_tap(pair, CN + c, ((__global const SRC*)(src + right))[c]);
    }
    return pair;
}

#if !PACKED
#define PAIR_REACH 0
INLINE Pair read_pair(__global const uchar* src, uint offset) { return read_apart(src, offset, offset + PIXEL_BYTES); }
#endif

// A CPU reads a span's pairs one by one, and then has arithmetic that it can vectorise.
#if COOPERATIVE
#define EACH_READ(i, count) UNROLL for (int i = 0; i < PIXELS; ++i)
#define EACH_PAIR EACH_READ
#else
#define EACH_READ(i, count) for (long i = 0; i < (count); ++i)
#define EACH_PAIR(i, count) VECTORISE(16) for (int i = 0; i < (count); ++i)
#endif
