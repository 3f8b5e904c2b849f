/* The products with a matrix in panels, and Adam inside the one that gives its gradient. */

#define PANEL (2 * LANES)
#define TILE 6 /* Times two vectors, that is 12 sums: with their operands they fill AVX2's registers. */
#define UNROLLED _Pragma("GCC unroll 16")

/* out = W x, reading W from its first float to its last if `way` is 1, and from its last to its first if -1. */
INLINE void stream(const float *w, ptrdiff_t rows, ptrdiff_t columns, const float *x, float *out, const int way) {
    if (way < 0) w += rows * columns - PANEL, x += columns - 1, out += rows - PANEL;
    for (ptrdiff_t row = 0; row < rows; row += PANEL, out += way * PANEL) {
        floats sums[4][2] = {{{0}}};
        for (const float *in = x; in != x + way * columns; in += way * 4, w += way * 4 * PANEL)
            UNROLLED for (int each = 0; each < 4; each++)
                UNROLLED for (int half = 0; half < 2; half++)
                    sums[each][half] += VECTOR(w + way * each * PANEL + half * LANES) * in[way * each];
        UNROLLED for (int half = 0; half < 2; half++)
            VECTOR(out + half * LANES) = (sums[0][half] + sums[1][half]) + (sums[2][half] + sums[3][half]);
    }
}

/* Each step begins where the last one ended, with the weights that the caches still hold. */
TARGET static void times_vector(const float *w, ptrdiff_t rows, ptrdiff_t columns, const float *x, float *out,
                                ptrdiff_t step) {
    step % 2 ? stream(w, rows, columns, x, out, -1) : stream(w, rows, columns, x, out, 1);
}

/* sums[j] = the sum over i < count of the two vectors at wide + i * stride, times x[i * along + j * across]. */
INLINE void tile(floats sums[TILE][2], ptrdiff_t count, const float *wide, ptrdiff_t stride, const float *x,
                 ptrdiff_t along, ptrdiff_t across) {
    UNROLLED for (int each = 0; each < TILE; each++) sums[each][0] = sums[each][1] = (floats){0};
    for (; count; count--, wide += stride, x += along) {
        const floats left = VECTOR(wide), right = VECTOR(wide + LANES);
        UNROLLED for (int each = 0; each < TILE; each++) {
            sums[each][0] += left * x[each * across];
            sums[each][1] += right * x[each * across];
        }
    }
}

/* out[t] = W x[t] over the first `used` columns, for each step and the few more that fill the last tile. */
TARGET static void times_series(const float *w, ptrdiff_t rows, ptrdiff_t used, ptrdiff_t columns, Series x, Series out,
                                ptrdiff_t steps) {
    for (ptrdiff_t row = 0; row < rows; row += PANEL)
        for (ptrdiff_t step = 0; step < steps; step += TILE) {
            floats sums[TILE][2];
            tile(sums, used, w + row * columns, PANEL, at(x, step), 1, x.stride);
            UNROLLED for (int each = 0; each < TILE; each++)
                UNROLLED for (int half = 0; half < 2; half++)
                    VECTOR(at(out, step + each) + row + half * LANES) = sums[each][half];
        }
}

/* One step of Adam. The gradient, the sum of by_output[t] x[t]^T, never leaves the registers. */
TARGET static void descend(const Matrix *matrix, Series by_output, Series x, ptrdiff_t steps, Adam adam) {
    float *weights = matrix->weights, *mean = matrix->mean, *square = matrix->square;
    for (ptrdiff_t row = 0; row < matrix->rows; row += PANEL)
        for (ptrdiff_t column = 0; column < matrix->columns; column += TILE) {
            UNROLLED for (int each = 0; each < TILE * PANEL; each += 16)
                __builtin_prefetch(weights + each), __builtin_prefetch(mean + each), __builtin_prefetch(square + each);
            floats sums[TILE][2];
            tile(sums, steps, by_output.values + row, by_output.stride, x.values + column, x.stride, 1);
            UNROLLED for (int each = 0; each < 2 * TILE; each++, weights += LANES, mean += LANES, square += LANES) {
                const floats g = sums[each / 2][each % 2];
                const floats m = VECTOR(mean) += (float)(1 - BETA1) * (g - VECTOR(mean));
                const floats v = VECTOR(square) = (float)BETA2 * VECTOR(square) + (float)(1 - BETA2) * g * g;
                VECTOR(weights) -= adam.rate * m / (SQRT(v) + adam.epsilon);
            }
        }
}

typedef float quad __attribute__((vector_size(16), may_alias));

INLINE void transpose_four(const quad *from, quad *to) {
    const quad a = from[0], b = from[PANEL / 4], c = from[2 * PANEL / 4], d = from[3 * PANEL / 4];
    UNROLLED for (int each = 0; each < 4; each++) to[each * PANEL / 4] = (quad){a[each], b[each], c[each], d[each]};
}

/* A copy costs about as much as two steps, and lets every step backward use the forward product. */
TARGET static void transpose(const Matrix *matrix) {
    const ptrdiff_t rows = matrix->rows, columns = matrix->columns, inputs = matrix->inputs;
    for (ptrdiff_t row = 0; row < rows; row += PANEL)
        for (ptrdiff_t column = 0; column < inputs; column += 4) {
            const float *from = matrix->weights + row * columns + column * PANEL;
            float *to = matrix->transposed + (column - column % PANEL) * rows + row * PANEL + column % PANEL;
            UNROLLED for (int each = 0; each < PANEL; each += 4)
                transpose_four((const quad *)(from + each), (quad *)(to + each * PANEL));
        }
}
