// Reductions. Each work-group writes one Partial, and the host joins those few.

#if EXTREMES

// The least and greatest values, and the first place of each as y * cols + x; -1 for none.
typedef struct {
    int least, least_at, greatest, greatest_at;
} Partial;

#define NOTHING {0, -1, 0, -1}

// KEY orders values as integers, which every compiler can vectorise. NaN takes no part.
#if SRC_IS_FLOAT
INLINE int key_of(float value) {
    int bits = as_int(value);
    return bits < 0 ? -(bits & INT_MAX) : bits;
}
#define TAKES_PART(i) (IS_COUNTED(i) & values[i] == values[i])
#else
#define key_of(value) (value)
#define TAKES_PART(i) IS_COUNTED(i)
#endif

#define BEATS(value, at, relation, best, best_at) \
    (at >= 0 && (best_at < 0 || value relation best || (value == best && at < best_at)))

INLINE Partial join(Partial a, Partial b) {
    if (BEATS(b.least, b.least_at, <, a.least, a.least_at)) a.least = b.least, a.least_at = b.least_at;
    if (BEATS(b.greatest, b.greatest_at, >, a.greatest, a.greatest_at)) a.greatest = b.greatest, a.greatest_at = b.greatest_at;
    return a;
}

// A span is searched for a place only when it holds a new best, which soon becomes rare.
#define SEARCH(found, relation, best, best_at)                                        \
    if (best_at < 0 || found relation best) {                                         \
        int first = PIXELS;                                                           \
        EACH(i, PIXELS, count) {                                                      \
            int place = TAKES_PART(i) & key_of(values[i]) == found ? i : PIXELS;      \
            first = LESSER(first, place);                                             \
        }                                                                             \
        if (first < PIXELS) best = found, best_at = y * cols + x + first;             \
    }

#define ADD_SPAN                                                        \
    KEY least = KEY_MAX, greatest = KEY_MIN;                            \
    EACH(i, PIXELS, count) {                                            \
        KEY key = key_of(values[i]);                                    \
        KEY low = TAKES_PART(i) ? key : KEY_MAX, high = TAKES_PART(i) ? key : KEY_MIN; \
        least = LESSER(least, low);                                     \
        greatest = GREATER(greatest, high);                             \
    }                                                                   \
    SEARCH(least, <, own.least, own.least_at)                           \
    SEARCH(greatest, >, own.greatest, own.greatest_at)

#else

// TOTAL is long or double. A span's own sums are narrower: SPAN_SUM and SPAN_SQUARES.
typedef struct {
    long count;
    TOTAL sums[CN];
#if WITH_SQUARES
    TOTAL squares[CN];
#endif
} Partial;

#define NOTHING {0}

#if WITH_SQUARES
#define IF_SQUARES(code) code
#else
#define IF_SQUARES(code)
#endif

INLINE Partial join(Partial a, Partial b) {
    a.count += b.count;
    UNROLL for (int c = 0; c < CN; ++c) {
        a.sums[c] += b.sums[c];
        IF_SQUARES(a.squares[c] += b.squares[c];)
    }
    return a;
}

#define ADD_SPAN                                                          \
    int counted = 0;                                                      \
    SPAN_SUM sums[CN] = {0};                                              \
    SPAN_SQUARES squares[CN] = {0};                                       \
    EACH(i, PIXELS, count) {                                              \
        counted += IS_COUNTED(i);                                         \
        UNROLL for (int c = 0; c < CN; ++c) {                             \
            SRC value = values[i * CN + c];                               \
            SPAN_SUM term = IS_COUNTED(i) ? value : (SRC)0;               \
            sums[c] += COUNTS_NON_ZERO ? IS_COUNTED(i) & value != 0 : term; \
            IF_SQUARES(squares[c] += (SPAN_SQUARES)term * term;)          \
        }                                                                 \
    }                                                                     \
    own.count += counted;                                                 \
    UNROLL for (int c = 0; c < CN; ++c) {                                 \
        own.sums[c] += sums[c];                                           \
        IF_SQUARES(own.squares[c] += squares[c];)                         \
    }

#endif

__kernel GROUP_SIZE(ITEMS, 1) void reduce(WALK_INPUT, __global Partial* partials) {
    __local Partial shared[ITEMS];
    Partial own = NOTHING;
    WALK(ADD_SPAN)

    int item = get_local_id(0);
    UNROLL for (int half_size = ITEMS / 2; half_size > 0; half_size /= 2) {
        // Each round has its own stretch of `shared`, so one barrier is enough.
        if (item >= half_size && item < 2 * half_size) shared[item] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_size) own = join(own, shared[item + half_size]);
    }
    if (item == 0) partials[get_group_id(0)] = own;
}
