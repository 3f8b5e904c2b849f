/* Vectors of LANES floats, and the activations on them. A NaN passes through each. */

#define INLINE TARGET static inline __attribute__((always_inline))
#define ALL(x) ((floats){0} + (x))
#define VECTOR(pointer) (*(floats *)(pointer))

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

INLINE floats either(ints mask, floats x, floats y) { return (floats)((mask & (ints)x) | (~mask & (ints)y)); }

/* e^x - 1, which keeps its relative precision near 0. Adding 1.5 * 2^23 rounds a number into the low bits. */
INLINE floats exp_less_one(floats x) {
    x = either(x > 80.0f, ALL(80.0f), either(x < -80.0f, ALL(-80.0f), x));
    const floats shifted = x * 1.44269504f + 0x1.8p23f, n = shifted - 0x1.8p23f;
    const floats r = x - n * 0.693359375f + n * 2.12194440e-4f, square = r * r;
    const floats low = r * (1.0f / 6) + 0.5f, middle = r * (1.0f / 120) + 1.0f / 24;
    const floats high = r * (1.0f / 5040) + 1.0f / 720, scale = (floats)(((words)shifted + 127) << 23);
    return scale * (((high * square + middle) * square + low) * square + r) + (scale - 1.0f);
}

INLINE floats sigmoid(floats x) { return 1.0f / (exp_less_one(-x) + 2.0f); }

INLINE floats tangent(floats x) {
    const floats e = exp_less_one(x + x);
    return e / (e + 2.0f);
}
