// Each float's place among all of them, from minus infinity to infinity and then every NaN. With
// BACK, the float in that place.
INLINE Out float_rank(In value) {
    // The bits of negative floats run backward, and their NaNs wrap around to the end.
    const uint negative_nans = 0x7fffff;
    int bits = as_uint(value) + (BACK ? negative_nans : 0);
    uint turned = bits ^ (bits >> 31 & INT_MAX);
    return JOIN(as_, Out)(turned - (BACK ? 0 : negative_nans));
}
