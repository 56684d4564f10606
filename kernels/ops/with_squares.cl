// A pixel's values, and after them their squares.
INLINE void with_squares(const In* pixel, Out* terms) {
    UNROLL for (int c = 0; c < IN_CN; ++c) terms[c] = pixel[c], terms[IN_CN + c] = (Out)pixel[c] * (Out)pixel[c];
}
