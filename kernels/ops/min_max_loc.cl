// The extremes of one channel. Each work-group writes one Partial, and the host joins those few.
// Expects `spans.cl`, ITEMS, SRC_IS_FLOAT, and KEY with its KEY_MIN and KEY_MAX.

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
#define TAKES_PART(i) (IS_COUNTED(i) & (span0[i] == span0[i]))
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
            int place = (TAKES_PART(i) & (key_of(span0[i]) == found)) ? i : PIXELS;   \
            first = LESSER(first, place);                                             \
        }                                                                             \
        if (first < PIXELS) best = found, best_at = y * cols + x + first;             \
    }

#define ADD_SPAN                                                        \
    KEY least = KEY_MAX, greatest = KEY_MIN;                            \
    EACH(i, PIXELS, count) {                                            \
        KEY key = key_of(span0[i]);                                    \
        KEY low = TAKES_PART(i) ? key : KEY_MAX, high = TAKES_PART(i) ? key : KEY_MIN; \
        least = LESSER(least, low);                                     \
        greatest = GREATER(greatest, high);                             \
    }                                                                   \
    SEARCH(least, <, own.least, own.least_at)                           \
    SEARCH(greatest, >, own.greatest, own.greatest_at)

__kernel GROUP_SIZE(ITEMS, 1) void find_extremes(TRAVERSAL_INPUT, __global Partial* partials) {
    __local Partial shared[ITEMS];
    Partial own = NOTHING;
    TRAVERSE(ADD_SPAN)
    JOIN_IN_GROUP(own, join, shared, ITEMS)
    if (get_local_id(0) == 0) partials[get_group_id(0)] = own;
}
