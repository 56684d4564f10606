// BLUE is 2 if red and blue change places, and otherwise 0.
INLINE Out reorder(const In* pixel, int channel, Out opaque) {
    if (channel == 3) return IN_CN == 4 ? pixel[IN_CN - 1] : opaque;
    return pixel[IN_CN == 1 ? 0 : channel == 1 ? 1 : channel ^ BLUE];
}
