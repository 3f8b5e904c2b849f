/* One step of each kind of cell, forward and backward, in one vector of units. The gates are in PyTorch's order. */

/* Where those units are at this step. */
typedef struct {
    float *input, *state; /* The layer's `from_input` and `from_state`, in which gates are `width` apart. */
    float *h, *next_h, *c, *next_c, *kept;
    ptrdiff_t width;
} Cell;

#define INPUT(gate) VECTOR(cell.input + (gate) * cell.width)
#define STATE(gate) VECTOR(cell.state + (gate) * cell.width)

INLINE void cell_forward(Kind kind, Cell cell) {
    const floats first = INPUT(0) + STATE(0);
    if (kind == LSTM) {
        const floats i = sigmoid(first), f = sigmoid(INPUT(1) + STATE(1));
        const floats g = tangent(INPUT(2) + STATE(2)), o = sigmoid(INPUT(3) + STATE(3));
        const floats c = VECTOR(cell.next_c) = f * VECTOR(cell.c) + i * g;
        INPUT(0) = i, INPUT(1) = f, INPUT(2) = g, INPUT(3) = o;
        VECTOR(cell.next_h) = o * tangent(c);
    } else if (kind == GRU) {
        const floats r = sigmoid(first), z = sigmoid(INPUT(1) + STATE(1)), n = tangent(INPUT(2) + r * STATE(2));
        INPUT(0) = r, INPUT(1) = z, INPUT(2) = n;
        VECTOR(cell.next_h) = n + z * (VECTOR(cell.h) - n);
    } else if (kind == TANH) {
        VECTOR(cell.next_h) = tangent(first);
    } else {
        VECTOR(cell.next_h) = either(first < 0.0f, ALL(0.0f), first);
    }
}

/* Leaves the gradient by the input's product in its place. The state's has the same one, except in a GRU. */
INLINE void cell_backward(Kind kind, Cell cell, floats by_h) {
    if (kind == LSTM) {
        const floats i = INPUT(0), f = INPUT(1), g = INPUT(2), o = INPUT(3), squashed = tangent(VECTOR(cell.next_c));
        const floats by_c = VECTOR(cell.kept) + by_h * o * (1.0f - squashed * squashed);
        INPUT(0) = by_c * g * i * (1.0f - i);
        INPUT(1) = by_c * VECTOR(cell.c) * f * (1.0f - f);
        INPUT(2) = by_c * i * (1.0f - g * g);
        INPUT(3) = by_h * squashed * o * (1.0f - o);
        VECTOR(cell.kept) = by_c * f;
    } else if (kind == GRU) {
        by_h += VECTOR(cell.kept);
        const floats r = INPUT(0), z = INPUT(1), n = INPUT(2), by_sum = by_h * (1.0f - z) * (1.0f - n * n);
        INPUT(0) = STATE(0) = by_sum * STATE(2) * r * (1.0f - r);
        INPUT(1) = STATE(1) = by_h * (VECTOR(cell.h) - n) * z * (1.0f - z);
        INPUT(2) = by_sum, STATE(2) = by_sum * r;
        VECTOR(cell.kept) = by_h * z;
    } else if (kind == TANH) {
        INPUT(0) = by_h * (1.0f - VECTOR(cell.next_h) * VECTOR(cell.next_h));
    } else {
        INPUT(0) = either(VECTOR(cell.next_h) <= 0.0f, ALL(0.0f), by_h);
    }
}
