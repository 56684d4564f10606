// Helpers for every operation.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define CONVERT(type) JOIN(convert_, type)
#define DIVIDE_UP(a, b) (((a) + (b) - 1) / (b))
#define SIZE(type) ((int)sizeof(type))

#define UNROLL _Pragma("unroll")
#define INLINE static inline __attribute__((always_inline))
#define GROUP_SIZE(x, y) __attribute__((reqd_work_group_size(x, y, 1)))

// An input's `last` is the offset of its last byte. Its buffer ends on a multiple of 16.
#define INPUT(name) __global const uchar* restrict name, int name##_step, int name##_offset, int name##_last
#define PASS(name) name, name##_step, name##_offset, name##_last
#define OUTPUT(name) __global uchar* restrict name, int name##_step, int name##_offset
#define OFFSET(image, y) (image##_offset + (y) * image##_step)
#define ROW(type, image, y) ((__global type*)(image + OFFSET(image, y)))

// A GPU loads bytes one by one unless it knows their alignment, so spans of values are read as
// aligned words. A span has `count` values of `type`, the first `before` of them ahead of `offset`,
// which is a known multiple of `alignment`. A guarded span may run off the buffer, and has
// arbitrary values there.
#define LEAD_WORDS(type, before) DIVIDE_UP((before) * SIZE(type), 4)
#define SPAN_WORDS(type, count, before) (LEAD_WORDS(type, before) + DIVIDE_UP(((count) - (before)) * SIZE(type), 4))

// With an alignment under 4 it reads one more word than `count`.
INLINE void fetch_words(uint* words, const int count, const int lead, __global const uchar* buffer,
                        int offset, const int alignment, const bool is_guarded, int last) {
#define WORDS_AT(type, at) \
    (*(__global const type*)(is_guarded ? buffer + min((uint)(at), (uint)(last & -SIZE(type))) : base + (at - offset)))
    if (alignment < 4) offset &= ~3;
    __global const uchar* base = buffer + offset;
    UNROLL for (int i = 0; i < count + (alignment < 4); ++i) {
        const int in_quad = (i - lead) & 3, in_pair = in_quad & 1, at = offset + 4 * (i - lead);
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
                alignment, is_guarded, image##_last);

#define UNPACK(values, words, type, count, before, offset, alignment)                                  \
    {                                                                                                  \
        union { uint whole[SPAN_WORDS(type, count, before)]; type at[count + 8]; } span_;              \
        UNROLL for (int i_ = 0; i_ < SPAN_WORDS(type, count, before); ++i_)                            \
            span_.whole[i_] = alignment < 4 ? straddle(words[i_], words[i_ + 1], (offset) & 3) : words[i_]; \
        UNROLL for (int i_ = 0; i_ < (count); ++i_)                                                    \
            (values)[i_] = span_.at[4 * LEAD_WORDS(type, before) / SIZE(type) - (before) + i_];        \
    }

#define LOAD(values, type, count, before, image, offset, alignment, is_guarded)  \
    {                                                                            \
        uint words_[SPAN_WORDS(type, count, before) + 1];                        \
        FETCH(words_, type, count, before, image, offset, alignment, is_guarded) \
        UNPACK(values, words_, type, count, before, offset, alignment)           \
    }
