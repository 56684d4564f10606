// The counts themselves, as a column of `int`s. Expects the primitive's `histogram.cl`.

USE_COUNTS {
    ADD_PARTIALS
    for (int i = get_local_id(0); i < COUNTS; i += LEADS * SLICES) ROW(int, dst, i / CN0)[i % CN0] = counts[i];
}
