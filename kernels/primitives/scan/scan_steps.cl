// The operators of a scan. A caller's own is the body of `combine`.
//
// Expects SUM, and COMBINE if the operator is built in.

#define AS_IT_IS(v) ((SUM)(v))
#define IS_NON_ZERO(v) ((SUM)((v) != 0))

#ifdef COMBINE
INLINE SUM combine(SUM a, SUM b) { return COMBINE(a, b); }
#endif
