// The store step of every template. A work-item writes STORE_ROWS spans of STORE_SPAN values of
// DST, one under another, and its neighbour in the work-group writes the spans to their right.
//
//   BEGIN_STORE                  once, at the kernel's top level
//   SPAN_TO_STORE(out, x, y)     declares `out`, to be filled by index
//   PUT(out, r, x, y)            after filling row r of the work-item's rows
//   END_STORE(left, end, top)    once, by the whole work-group, which covers `left` to `end`
//
// They use `dst`, its `width` in values, and its `rows`.
//
// Expects DST, STORE_SPAN, STORE_ROWS, and:
//   STORE_WORDS   the 32-bit words in a span
//   STAGED        whether spans pass through local memory to become aligned words
//   RAGGED        whether a row may end within a span that is not staged
//   MOST_ITEMS    the largest work-group

#if !COOPERATIVE

#define BEGIN_STORE int* const stage = 0;
#define STAGE int* stage
#define SPAN_TO_STORE(out, x, y) __global DST* out = ROW(DST, dst, y) + (x);
#define PUT(out, r, x, y)
#define END_STORE(left, end, top)

#else

#define STAGE __local uint* stage
#define SPAN_TO_STORE(out, x, y) DST out[STORE_SPAN];
#define PUT(out, r, x, y) put(out, stage, r, PASS_OUTPUT(dst), x, y, width, rows);

typedef union {
    DST at[STORE_SPAN];
    uint words[STORE_WORDS];
} Packed;

INLINE Packed pack(const DST* values) {
    Packed packed;
    UNROLL for (int i = 0; i < STORE_SPAN; ++i) packed.at[i] = values[i];
    return packed;
}

#if !STAGED

// Every span is one aligned word or vector, unless the row is RAGGED and ends within one.
#define BEGIN_STORE __local uint* const stage = 0;
#define END_STORE(left, end, top)

INLINE void put(const DST* values, STAGE, int r, TAKE_OUTPUT(dst), int x, int y, int width, int rows) {
    Packed packed = pack(values);
    if (y >= rows || x >= width) return;
    __global DST* to = ROW(DST, dst, y) + x;
    if (RAGGED && x + STORE_SPAN > width) {
        UNROLL for (int i = 0; i < STORE_SPAN - 1; ++i)
            if (x + i < width) to[i] = values[i];
    } else if (STORE_WORDS == 4) {
        *(__global uint4*)to = vload4(0, packed.words);
    } else if (STORE_WORDS == 2) {
        *(__global uint2*)to = vload2(0, packed.words);
    } else {
        *(__global uint*)to = packed.words[0];
    }
}

#else

// Stores that each cover part of a memory sector are several times slower than whole ones. So the
// work-group gathers its spans in local memory, and stores aligned words side by side.
#define BEGIN_STORE __local uint stage[MOST_ITEMS * STORE_ROWS * STORE_WORDS + 4] __attribute__((aligned(16)));
#define END_STORE(left, end, top) flush(stage, PASS_OUTPUT(dst), left, end, top, rows);

INLINE __local uint* staged_row(STAGE, int r) {
    return stage + ((int)get_local_id(1) * STORE_ROWS + r) * (int)get_local_size(0) * STORE_WORDS;
}

INLINE void put(const DST* values, STAGE, int r, TAKE_OUTPUT(dst), int x, int y, int width, int rows) {
    Packed packed = pack(values);
    __local uint* to = staged_row(stage, r) + (int)get_local_id(0) * STORE_WORDS;
    if (STORE_WORDS % 4 == 0) {
        UNROLL for (int i = 0; i < STORE_WORDS / 4; ++i) ((__local uint4*)to)[i] = vload4(i, packed.words);
    } else if (STORE_WORDS % 2 == 0) {
        UNROLL for (int i = 0; i < STORE_WORDS / 2; ++i) ((__local uint2*)to)[i] = vload2(i, packed.words);
    } else {
        UNROLL for (int i = 0; i < STORE_WORDS; ++i) to[i] = packed.words[i];
    }
}

// Work-groups are at least 8 wide.
INLINE void flush(STAGE, TAKE_OUTPUT(dst), int left, int end, int top, int rows) {
#if MAY_ALIAS
    // In place, these stores replace what other work-items loaded.
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
#else
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    int item = get_local_id(0), items = get_local_size(0), bytes = (end - left) * SIZE(DST);
    UNROLL for (int r = 0; r < STORE_ROWS; ++r) {
        __local const uint* from = staged_row(stage, r);
        int offset = OFFSET(dst, min(top + r, rows - 1)) + left * SIZE(DST);
        int head = SIZE(DST) < 4 ? -offset & 3 : 0, words = top + r < rows ? (bytes - head) >> 2 : 0;
        __global uint* to = (__global uint*)(dst + (offset + head));
        UNROLL for (int i = 0; i < STORE_WORDS; ++i) {
            int word = i * items + item;
            uint value = SIZE(DST) < 4 ? straddle(from[word], from[word + 1], head) : from[word];
            if (word < words) to[word] = value;
        }
    }
    if (SIZE(DST) >= 4) return;
    // Up to three bytes at each end of each row lie outside those words.
    for (int i = item; i < 8 * STORE_ROWS; i += items) {
        int r = i / 8, offset = OFFSET(dst, min(top + r, rows - 1)) + left * SIZE(DST);
        int head = min(-offset & 3, bytes), tail = head + ((bytes - head) & ~3);
        int byte = i & 4 ? tail + (i & 3) : i & 3;
        if (top + r < rows && byte < (i & 4 ? bytes : head))
            dst[offset + byte] = ((__local const uchar*)staged_row(stage, r))[byte];
    }
}

#endif
#endif
