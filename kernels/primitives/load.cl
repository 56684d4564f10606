// The load step of every template.
//
// A work-item works on a span of neighbouring values. On a GPU a span is a few values in registers
// and its loops are unrolled. On a CPU it is a long stretch of a row, read where it lies, and the
// compiler vectorises its loops. READ and EACH hide the difference.
//
// Expects `common.cl`.

// A GPU loads bytes one by one unless it knows their alignment, so spans of values are read as
// aligned words. A span has `count` values of `type`, the first `before` of them ahead of `offset`,
// which is a known multiple of `alignment`. A guarded span may run off the buffer, and has
// arbitrary values there.
#define LEAD_WORDS(type, before) DIVIDE_UP((before) * SIZE(type), 4)
#define SPAN_WORDS(type, count, before) DIVIDE_UP(4 * LEAD_WORDS(type, before) + ((count) - (before)) * SIZE(type), 4)

// With an alignment under 4 it reads one more word than `count`.
INLINE void fetch_words(uint* words, const int count, const int lead, __global const uchar* buffer,
                        uint offset, const int alignment, const bool is_guarded, int last) {
#define WORDS_AT(type, at) \
    (*(__global const type*)(is_guarded ? buffer + min(at, (uint)(last & -SIZE(type))) : base + 4 * (i - lead)))
    if (alignment < 4) offset &= ~3;
    __global const uchar* base = buffer + offset;
    UNROLL for (int i = 0; i < count + (alignment < 4); ++i) {
        const int in_quad = (i - lead) & 3, in_pair = in_quad & 1;
        const uint at = offset + 4 * (i - lead);
        if (alignment >= 16 && i >= in_quad && i - in_quad + 4 <= count) {
            if (in_quad == 0) vstore4(WORDS_AT(uint4, at), 0, words + i);
        } else if (alignment >= 8 && i >= in_pair && i - in_pair + 2 <= count) {
            if (in_pair == 0) vstore2(WORDS_AT(uint2, at), 0, words + i);
        } else {
            words[i] = WORDS_AT(uint, at);
        }
    }
#undef WORDS_AT
}

// The word that starts `bytes` into `low`.
INLINE uint straddle(uint low, uint high, int bytes) { return (uint)(upsample(high, low) >> (8 * bytes)); }

// Starts reading a span. Nothing waits for it until UNPACK.
#define FETCH(words, type, count, before, image, offset, alignment, is_guarded)                   \
    fetch_words(words, SPAN_WORDS(type, count, before), LEAD_WORDS(type, before), image, offset, \
                alignment, is_guarded, LAST_BYTE(image));

#define UNPACK(values, words, type, count, before, offset, alignment)                                  \
    {                                                                                                  \
        union { uint whole[SPAN_WORDS(type, count, before)]; type at[count + 8]; } span_;              \
        UNROLL for (int i_ = 0; i_ < SPAN_WORDS(type, count, before); ++i_)                            \
            span_.whole[i_] = (alignment) < 4 ? straddle(words[i_], words[i_ + 1], (offset) & 3) : words[i_]; \
        UNROLL for (int i_ = 0; i_ < (count); ++i_)                                                    \
            (values)[i_] = span_.at[4 * LEAD_WORDS(type, before) / SIZE(type) - (before) + i_];        \
    }

#define LOAD(values, type, count, before, image, offset, alignment, is_guarded)  \
    {                                                                            \
        uint words_[SPAN_WORDS(type, count, before) + 1];                        \
        FETCH(words_, type, count, before, image, offset, alignment, is_guarded) \
        UNPACK(values, words_, type, count, before, offset, alignment)           \
    }

#if COOPERATIVE
// Over a span of `most` values. Those from `count` on are junk, and are computed all the same.
#define EACH(i, most, count) UNROLL for (int i = 0; i < (most); ++i)
// Declares `values`, to be indexed from 0.
#define READ(values, type, count, image, offset, alignment) \
    type values[count];                                     \
    LOAD(values, type, count, 0, image, offset, alignment, true)
#else
#ifndef WIDEST_VALUE
#define WIDEST_VALUE 1
#endif
#if defined __x86_64__ || defined __aarch64__
#define VECTORISE(lanes) PRAGMA(clang loop vectorize(assume_safety) vectorize_width(lanes) interleave_count(1))
#else
#define VECTORISE(lanes)
#endif
#define EACH(i, most, count) VECTORISE(LANES / WIDEST_VALUE) for (int i = 0; i < (count); ++i)
#define READ(values, type, count, image, offset, alignment) \
    __global const type* values = (__global const type*)(image + (offset));
#endif
