// What a stencil's function is written in. Expects `source_rows.cl`, and:
//
//   HELD, RESULT      the types in which the function holds a value of SRC, and gives a result
//   BLOCK_ROWS        the results of one call, one under another

#define In HELD
#define Out RESULT

typedef struct {
    const LOADED* rows[KY + BLOCK_ROWS - 1];
    int stride;
} Tile;

// The value x pixels to the right of the first result's, and y rows below it.
INLINE In at(Tile tile, int x, int y) { return tile.rows[AY + y][x * tile.stride]; }
