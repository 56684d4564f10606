INLINE Out magnitude(In x, In y) {
    In square = fma(x, x, y * y);
    // A GPU's exact root has a slow path for zero, which flat areas are full of.
    return COOPERATIVE ? sqrt(square == 0 ? 1 : square) * (square != 0) : sqrt(square);
}
