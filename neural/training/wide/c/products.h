/* The products with a matrix in panels, and Adam inside the one that gives its gradient. */

#define PANEL (2 * LANES)
#define TILE 6 /* Times two vectors, that is 12 sums: with their operands they fill AVX2's registers. */
#define AHEAD 768 /* How far a stream is prefetched, in floats. */
#define UNROLLED _Pragma("GCC unroll 16")

/* out = W x, reading W from its first float to its last if `way` is 1, and from its last to its first if -1. */
INLINE void stream(const float *w, ptrdiff_t rows, ptrdiff_t columns, const float *x, float *out, const int way) {
    if (way < 0) w += rows * columns - PANEL, x += columns - 1, out += rows - PANEL;
    for (ptrdiff_t row = 0; row < rows; row += PANEL, out += way * PANEL) {
        floats sums[4][2] = {{{0}}};
        for (const float *in = x; in != x + way * columns; in += way * 4, w += way * 4 * PANEL)
            UNROLLED for (int each = 0; each < 4; each++) {
                __builtin_prefetch(w + way * (each * PANEL + AHEAD));
                UNROLLED for (int half = 0; half < 2; half++)
                    sums[each][half] += VECTOR(w + way * each * PANEL + half * LANES) * in[way * each];
            }
        UNROLLED for (int half = 0; half < 2; half++)
            VECTOR(out + half * LANES) = (sums[0][half] + sums[1][half]) + (sums[2][half] + sums[3][half]);
    }
}

/* Each step begins where the last one ended, with the weights that the caches still hold. */
TARGET static void times_vector(const float *w, ptrdiff_t rows, ptrdiff_t columns, const float *x, float *out,
                                ptrdiff_t step) {
    step % 2 ? stream(w, rows, columns, x, out, -1) : stream(w, rows, columns, x, out, 1);
}

/* Row j of `out` = the sum over i < count of row i of `wide`, times x[i * along + j * across]. Rows are two vectors. */
INLINE void tile(Series out, ptrdiff_t count, Series wide, const float *x, ptrdiff_t along, ptrdiff_t across) {
    floats sums[TILE][2] = {{{0}}};
    for (; count; count--, wide.values += wide.stride, x += along) {
        const floats left = VECTOR(wide.values), right = VECTOR(wide.values + LANES);
        UNROLLED for (int each = 0; each < TILE; each++) {
            sums[each][0] += left * x[each * across];
            sums[each][1] += right * x[each * across];
        }
    }
    UNROLLED for (int each = 0; each < TILE; each++)
        VECTOR(at(out, each)) = sums[each][0], VECTOR(at(out, each) + LANES) = sums[each][1];
}

/* out[t] = W x[t] over the first `used` columns, for each step and the few more that fill the last tile. */
TARGET static void times_series(float *w, ptrdiff_t rows, ptrdiff_t used, ptrdiff_t columns, Series x, Series out,
                                ptrdiff_t steps) {
    for (ptrdiff_t row = 0; row < rows; row += PANEL)
        for (ptrdiff_t step = 0; step < steps; step += TILE) {
            const Series panel = {w + row * columns, PANEL};
            tile((Series){at(out, step) + row, out.stride}, used, panel, at(x, step), 1, x.stride);
        }
}

/* Not inlined: Adam's constants would take registers that the sums need. */
TARGET __attribute__((noinline)) static void gradient_tile(float *out, Series by_output, Series x, ptrdiff_t steps) {
    tile((Series){out, PANEL}, steps, by_output, x.values, x.stride, 1);
}

/* One step of Adam. The gradient, the sum of by_output[t] x[t]^T, exists only a tile at a time. */
TARGET static void descend(const Matrix *matrix, Series by_output, Series x, ptrdiff_t steps, Adam adam) {
    float *weights = matrix->weights, *mean = matrix->mean, *square = matrix->square;
    floats gradient[2 * TILE];
    for (ptrdiff_t row = 0; row < matrix->rows; row += PANEL)
        for (ptrdiff_t column = 0; column <= matrix->inputs; column += TILE) {
            const ptrdiff_t first = row * matrix->columns + column * PANEL;
            UNROLLED for (ptrdiff_t each = first; each < first + TILE * PANEL; each += LINE)
                __builtin_prefetch(weights + each), __builtin_prefetch(mean + each), __builtin_prefetch(square + each);
            gradient_tile((float *)gradient, from(by_output, row), from(x, column), steps);
            for (ptrdiff_t each = 0, place = first; each < 2 * TILE; each++, place += LANES) {
                const floats g = gradient[each];
                const floats m = VECTOR(mean + place) += (float)(1 - BETA1) * (g - VECTOR(mean + place));
                const floats v = (float)BETA2 * VECTOR(square + place) + (float)(1 - BETA2) * g * g;
                VECTOR(square + place) = v;
                VECTOR(weights + place) -= adam.rate * m / (SQRT(v) + adam.epsilon);
            }
        }
}

typedef float quad __attribute__((vector_size(16), may_alias));

#if defined(__clang__)
#define PICK __builtin_shufflevector
#else
#define PICK(x, y, ...) __builtin_shuffle(x, y, (int32_t __attribute__((vector_size(16)))){__VA_ARGS__})
#endif

INLINE void transpose_four(const quad *in, quad *out) {
    const int next = PANEL / 4;
    const quad a = PICK(in[0], in[next], 0, 4, 1, 5), b = PICK(in[2 * next], in[3 * next], 0, 4, 1, 5);
    const quad c = PICK(in[0], in[next], 2, 6, 3, 7), d = PICK(in[2 * next], in[3 * next], 2, 6, 3, 7);
    out[0] = PICK(a, b, 0, 1, 4, 5), out[next] = PICK(a, b, 2, 3, 6, 7);
    out[2 * next] = PICK(c, d, 0, 1, 4, 5), out[3 * next] = PICK(c, d, 2, 3, 6, 7);
}

/* A copy costs about as much as two steps, and lets every step backward use the forward product. */
TARGET static void transpose(const Matrix *matrix) {
    const ptrdiff_t rows = matrix->rows, columns = matrix->columns, inputs = matrix->inputs;
    for (ptrdiff_t column = 0; column < inputs; column += PANEL)
        for (ptrdiff_t row = 0; row < rows; row += PANEL) {
            const float *in = matrix->weights + row * columns + column * PANEL;
            float *out = matrix->transposed + column * rows + row * PANEL;
            for (int each = 0; each < PANEL * PANEL; each += LINE)
                __builtin_prefetch(in + 2 * PANEL * columns + each), __builtin_prefetch(out + AHEAD + each);
            for (int left = 0; left < PANEL && column + left < inputs; left += 4)
                UNROLLED for (int top = 0; top < PANEL; top += 4)
                    transpose_four((const quad *)(in + left * PANEL + top), (quad *)(out + top * PANEL + left));
        }
}
