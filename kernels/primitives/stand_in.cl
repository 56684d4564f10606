// OpenCV's borders, for any primitive that reads past an image's edge. It expects nothing.

enum { CONSTANT, REPLICATE, REFLECT, WRAP, REFLECT_101 };
#define OUTSIDE INT_MIN

// The pixel in first..end that stands in for `at`, as `cv::borderInterpolate` finds it.
INLINE int find_stand_in(int at, int first, int end, int border, const bool is_constant) {
    bool is_inside = first <= at && at < end;
    if (is_constant) return is_inside ? at : OUTSIDE;
    int length = end - first, skip = border == REFLECT_101, edge = at < first ? first : end - 1;
    int outward = at < first ? -1 : 1;
    int near = border == REPLICATE ? edge : border == WRAP ? at - outward * length : 2 * edge - at + outward * !skip;
    if (is_inside) near = at;
    // Only a place more than a whole image away needs the slow division.
    if (first <= near && near < end) return near;
    if (length == 1) return first;
    int period = border == WRAP ? length : 2 * (length - skip), phase = (at - first) % period;
    if (phase < 0) phase += period;
    return first + (phase < length ? phase : period - phase - 1 + skip);
}
