// Channel FIRST of `a`, SECOND of `b` and THIRD of `c`.
INLINE Out pick_channels(const In* a, const In* b, const In* c, int channel) {
    return channel == 0 ? a[FIRST] : channel == 1 ? b[SECOND] : c[THIRD];
}
