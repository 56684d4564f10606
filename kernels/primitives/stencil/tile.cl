// What a stencil's function is written in. It follows `source_rows.cl`, and expects:
//
//   HELD              the type in which the function holds a value of SRC
//   RESULT            the type of a result
//   BLOCK_ROWS        the results of one call, one under another
//   PAIRED            each In and Out holds two bytes, from two places in the image
//   PTX_PAIR          if defined, the type by which NVIDIA's instructions compare such pairs

#if PAIRED
#define In uint
#define Out uint
#else
#define In HELD
#define Out RESULT
#endif

typedef struct {
    const LOADED* rows[KY + BLOCK_ROWS - 1];
    int stride;
} Tile;

// The value x pixels to the right of the first result's, and y rows below it.
INLINE In at(Tile tile, int x, int y) { return tile.rows[AY + y][x * tile.stride]; }

#if !PAIRED
INLINE In lesser(In a, In b) { return LESSER(a, b); }
INLINE In greater(In a, In b) { return GREATER(a, b); }
#elif defined PTX_PAIR
// NVIDIA's compiler takes a `ushort2` apart, although the GPU need not.
INLINE In lesser(In a, In b) {
    __asm__("min." PTX_PAIR " %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
    return a;
}
INLINE In greater(In a, In b) {
    __asm__("max." PTX_PAIR " %0, %1, %2;" : "=r"(a) : "r"(a), "r"(b));
    return a;
}
#else
INLINE In lesser(In a, In b) { return as_uint(min(as_ushort2(a), as_ushort2(b))); }
INLINE In greater(In a, In b) { return as_uint(max(as_ushort2(a), as_ushort2(b))); }
#endif
