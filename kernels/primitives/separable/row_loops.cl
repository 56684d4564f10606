// The loops of windows and stencils, over rows and along spans.
//
// Expects `store.cl`, CN and PAIRED.

#if COOPERATIVE
#define ROW_LOOP UNROLL
#define LONG_LOOP PRAGMA(unroll 8)
#else
#define ROW_LOOP PRAGMA(nounroll)
#define LONG_LOOP PRAGMA(nounroll)
#endif

#define PER_SPAN(type, name) type name __attribute__((aligned(64)))

// Over whole vectors, so that no loop has a slow remainder. The values past `count` are junk.
#define EACH_OF(i, most, count) EACH(i, most, DIVIDE_UP(count, LANES) * LANES)

// The distance between taps. If a CPU's compiler knew it, it would carry each loaded value on to
// the next pixel and then fail to vectorise the loop.
#if COOPERATIVE
#define TAP_STRIDE CN
#else
#define TAP_STRIDE (CN + (rows >> 31))
#endif

// If PAIRED, a GPU keeps two totals in each word and halves its work. The two are for the values 0
// and 2, or 1 and 3, of each four.
#define TOTALS (PAIRED ? STORE_SPAN / 2 : STORE_SPAN)
#define VALUE_OF(total) (PAIRED ? (total) / 2 * 4 + (total) % 2 : (total))
#define TOTAL_OF(value) (PAIRED ? (value) / 4 * 2 + (value) % 2 : (value))
