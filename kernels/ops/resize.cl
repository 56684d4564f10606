// `cv::resize` takes the pixel at `at * scale`, or if LINEAR the place `(at + 0.5) * scale - 0.5` as
// a float. It multiplies doubles, and their rounding decides the taps. Many devices have none, so
// this multiplies the mantissa.
INLINE Place resize(int at, long scale) {
    const ulong implied_bit = 1UL << 52;
    ulong mantissa = (scale & (implied_bit - 1)) | implied_bit, factor = LINEAR ? 2u * at + 1 : (uint)at;
    ulong low = factor * (uint)mantissa, high = factor * (mantissa >> 32) + (low >> 32);

    // Keep 53 bits, and round half to even.
    int dropped = GREATER(43 - (int)clz(high), 0);
    long product = high << (32 - dropped) | (ulong)(uint)low >> dropped;
    product += 2 * (low & ((1UL << dropped) - 1)) + (product & 1) > 1UL << dropped;

    int fraction_bits = 1075 + LINEAR - (int)(scale >> 52) - dropped;
    if (fraction_bits > 62) product >>= fraction_bits - 62, fraction_bits = 62;
    if (!LINEAR) return (Place){(int)(product >> fraction_bits), 0};
    float place = (float)(product - (1L << (fraction_bits - 1))) * as_float((127 - fraction_bits) << 23);
    int pixel = (int)place - (place < 0);
    return (Place){pixel, place - pixel};
}
