// Wide windows of KX by 1, anchored at AX: the second pass, after `window` has combined the
// columns into rows that are aligned. Columns here are channels, so taps are CN apart.
//
// Expects `window_steps.cl`, KX, AX, WEIGHTED_X, and ITEM_ROWS, the rows of a thread.

#if COOPERATIVE

// A work-item owns a run of 8 pixels and makes the 8 results whose windows start there. The last
// HALO work-items of a group only provide their runs.
#define RUN (8 * CN)
#define HALO DIVIDE_UP(KX - 1, 8)
#define QUADS (RUN / 4)
// An odd number of vectors keeps neighbouring work-items in different banks.
#define PITCH (QUADS | 1)
#define SUM4 JOIN(SUM, 4)

INLINE void fetch_run(SUM* values, __local const SUM4* runs, int run) {
    UNROLL for (int i = 0; i < QUADS; ++i) vstore4(runs[run * PITCH + i], i, values);
}

#if WEIGHTED_X
// Adds `taps` taps, which reach into the next run, and moves on by one run.
INLINE void add_taps(SUM* totals, SUM* pair, const int taps, __constant WEIGHT* weights,
                     __local const SUM4* runs, int next) {
    if (taps > 1) fetch_run(pair + RUN, runs, next);
    UNROLL for (int k = 0; k < taps; ++k)
        UNROLL for (int i = 0; i < RUN; ++i) totals[i] += pair[i + k * CN] * (SUM)weights[k];
    UNROLL for (int i = 0; i < RUN; ++i) pair[i] = pair[RUN + i];
}
#endif

__kernel void row_window(WINDOW_INPUT, WINDOW_OUTPUT) {
    Edges edges = EDGES;
    BEGIN_STORE
    __local SUM4 runs[MOST_ITEMS * PITCH];
    __local SUM run_totals[WEIGHTED_X ? 1 : CN * MOST_ITEMS];
    int across = get_local_id(0), item = (int)get_local_id(1) * (int)get_local_size(0) + across;
    int makers = (int)get_local_size(0) - HALO, left = (int)get_group_id(0) * makers * RUN;
    int x = left + across * RUN, y = get_global_id(1);

    SRC values[RUN];
    int row = OFFSET(src, min(y, rows - 1)), first = x - AX * CN;
    uint words[SPAN_WORDS(SRC, RUN, AX % 8 * CN) + 1], offset = (uint)row + (x - AX / 8 * RUN) * SIZE(SRC);
    FETCH(words, SRC, RUN, AX % 8 * CN, src, offset, SIZE(SRC) * RUN % 16 ? 8 : 16, true)
    READ_CENTRE(x, y)
    if ((first < bounds.s0 * CN || first + RUN > bounds.s2 * CN) && x < width + (KX - 1) * CN) {
        // The columns are all found before any is read, so that the reads overlap.
        int pixels[8];
        UNROLL for (int i = 0; i < 8; ++i) pixels[i] = stand_in(x / CN - AX + i, bounds.s0, bounds.s2, border);
        UNROLL for (int i = 0; i < RUN; ++i) {
            bool is_outside = IS_CONSTANT && pixels[i / CN] == OUTSIDE;
            SRC value = ((__global const SRC*)(src + row))[is_outside ? 0 : pixels[i / CN] * CN + i % CN];
            values[i] = is_outside ? LANE(fill, i % CN) : value;
        }
    } else {
        UNPACK(values, words, SRC, RUN, AX % 8 * CN, offset, 8)
    }
    SUM own[2 * RUN], shared[RUN], totals[RUN];
    UNROLL for (int i = 0; i < RUN; ++i) {
        own[i] = values[i];
        // Without weights, each run offers the totals from its start.
        shared[i] = WEIGHTED_X || i < CN ? own[i] : COMBINE(shared[i - CN], own[i]);
    }
    UNROLL for (int i = 0; i < QUADS; ++i) runs[item * PITCH + i] = vload4(i, shared);
    if (!WEIGHTED_X) UNROLL for (int c = 0; c < CN; ++c) run_totals[c * MOST_ITEMS + item] = shared[RUN - CN + c];
    barrier(CLK_LOCAL_MEM_FENCE);

    if (across < makers && x < width) {
#if WEIGHTED_X
        UNROLL for (int i = 0; i < RUN; ++i) totals[i] = 0;
        for (int run = 0; run < KX / 8; ++run) add_taps(totals, own, 8, weights + 8 * run, runs, item + run + 1);
        add_taps(totals, own, KX % 8, weights + KX / 8 * 8, runs, item + KX / 8 + 1);
#else
        // A window is the end of its own run, then whole runs, then the start of one more.
        enum { LAST = (KX - 1) / 8, INTO = (KX - 1) % 8 };
        UNROLL for (int c = 0; c < CN; ++c) {
            __local const SUM* whole = run_totals + c * MOST_ITEMS + item;
            SUM* end = own + RUN - CN + c;
            PRAGMA(unroll 16) for (int run = 1; run < LAST; ++run) *end = COMBINE(*end, whole[run]);
        }
        UNROLL for (int i = RUN - CN - 1; i >= 0; --i) own[i] = COMBINE(own[i], own[i + CN]);
        SUM starts[2 * RUN];
        fetch_run(starts, runs, item + LAST);
        if (INTO > 0) fetch_run(starts + RUN, runs, item + LAST + 1);
        UNROLL for (int i = 0; i < RUN; ++i) {
            totals[i] = COMBINE(own[i], starts[i + INTO * CN]);
            if (i + INTO * CN >= RUN) totals[i] = COMBINE(totals[i], starts[RUN - CN + i % CN]);
        }
#endif
        FINISH_ROW(0, x, y, RUN, totals[i])
    }
    END_STORE(left, left + min(makers * RUN, width - left), y)
}

#else

__kernel GROUP_SIZE(1, 1) void row_window(WINDOW_INPUT, WINDOW_OUTPUT) {
    Edges edges = EDGES;
    SUM totals[STORE_SPAN] __attribute__((aligned(64)));
    SRC values[STORE_SPAN + KX * CN + LANES] __attribute__((aligned(64))) = {0};
    SUM level[STORE_SPAN + KX * CN + LANES] __attribute__((aligned(64))) = {0};
    int x = (int)get_global_id(0) * STORE_SPAN, top = (int)get_global_id(1) * ITEM_ROWS;
    int count = min(STORE_SPAN, width - x), reach = count + (KX - 1) * CN;
    int stride = TAP_STRIDE;
    for (int y = top; y < min(top + ITEM_ROWS, rows); ++y) {
        copy_bordered(values, src, &edges, OFFSET(src, y), x - AX * CN, reach);
#if WEIGHTED_X
#define ADD_TAPS(first, taps)                                                                         \
    EACH_OF(i, , count) {                                                                               \
        SUM total = first ? totals[i] : 0;                                                            \
        UNROLL for (int k = first; k < first + taps; ++k) total += (values + k * stride)[i] * (SUM)weights[k]; \
        totals[i] = total;                                                                            \
    }
        ADD_TAPS(0, KX % 8)
        for (int run = 0; run < KX / 8; ++run) ADD_TAPS((KX % 8 + 8 * run), 8)
#else
        BY_DOUBLING(totals, level, AS_IT_IS, values, count, stride)
#endif
        EMIT(0, x, y, count, totals[i])
    }
}

#endif
