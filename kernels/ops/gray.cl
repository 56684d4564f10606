// BLUE is blue's channel, 0 or 2. OpenCV's integer weights have 15 fractional bits.
INLINE Out gray(const In* pixel) {
#if IS_FLOAT
    return fma(pixel[2], BLUE ? 0.114f : 0.299f, fma(pixel[1], 0.587f, pixel[0] * (BLUE ? 0.299f : 0.114f)));
#else
    return (pixel[BLUE] * 3735u + pixel[1] * 19235u + pixel[2 - BLUE] * 9798u + (1u << 14)) >> 15;
#endif
}
