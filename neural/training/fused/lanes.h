/* The kernel for one instruction set, with one model in each vector lane.
 *
 * kernel.c includes this file once for each set, having defined LANES, TARGET, NAMED(name), and MIN, MAX and
 * SQRT on vectors.
 */

#define floats NAMED(floats)
#define ints NAMED(ints)
#define words NAMED(words)
#define INLINE TARGET static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 4")
#define ROUNDER (0x1.8p23f + 127)
#define BLOCKS (COHORT / LANES)
#define ALL(x) ((floats){0} + (x))
#define WHERE(mask, x) ((floats)((mask) & (ints)(x)))

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* plus + 2^x for |x| <= 60, within 2e-7 of its value. Adding ROUNDER leaves x's biased exponent in the low bits. */
INLINE floats NAMED(power)(floats x, float plus) {
    floats shifted = x + ROUNDER, r = x - (shifted - ROUNDER);
    floats p = (((1.3264733e-3f * r + 9.6715126e-3f) * r + 5.5507337e-2f) * r + 0.24022242f) * r + 0.69314698f;
    return (p * r + 1.0f) * (floats)((words)shifted << 23) + plus;
}

/* The sigmoid of z, from x = -z log2(e). */
INLINE floats NAMED(sigmoid)(floats x) { return 1.0f / NAMED(power)(MAX(MIN(x, ALL(60.0f)), ALL(-60.0f)), 1.0f); }

/* One output's loss, from x = log2(e) times the logit, signed so that it is negative on the right side. */
INLINE floats NAMED(loss)(floats x, const int squared) {
    if (squared) {
        floats error = NAMED(sigmoid)(-x);
        return error * error;
    }
    /* log(1 + e) = 2 atanh(s), which keeps its precision as e goes to 0. */
    floats e = NAMED(power)(MAX(MIN(x, -x), ALL(-60.0f)), -0.0f), s = e / (2.0f + e), t = s * s;
    floats series = (((0.28011983f * t + 0.28001806f) * t + 0.40021527f) * t + 0.66666416f) * t + 2.0f;
    return MAX(x, ALL(0.0f)) * (1 / LOG2E) + s * series;
}

/* The derivative of one output's loss by its logit, less the squared error's factor of 2. */
INLINE floats NAMED(slope)(floats x, floats target, const int squared) {
    const floats y = NAMED(sigmoid)(x);
    return squared ? (y - target) * (y - y * y) : y - target;
}

/* What the forward pass leaves for the backward one, at each step. */
typedef struct {
    floats h[BLOCKS], slopes[2][BLOCKS];
    ints closes[BLOCKS];
} NAMED(Step);

/* Fills steps[1] to steps[length]. */
INLINE void NAMED(forward)(floats (*weights)[BLOCKS], const Bits *const *strings, int length, const int squared,
                           NAMED(Step) * steps) {
    floats h[BLOCKS] = {{0}}, a[BLOCKS], a_xor_b[BLOCKS], U[BLOCKS], head[4][BLOCKS];
    UNROLLED for (int block = 0; block < BLOCKS; block++) {
        const floats bias = weights[BIAS_IH][block] + weights[BIAS_HH][block];
        a[block] = weights[OPENER][block] + bias, U[block] = weights[RECURRENT][block];
        a_xor_b[block] = (floats)((ints)a[block] ^ (ints)(weights[CLOSER][block] + bias));
        for (int each = 0; each < 4; each++) head[each][block] = weights[HEAD + each][block] * -LOG2E;
    }
    for (int word = 0; 32 * word < length; word++) {
        NAMED(Step) *const first = steps + 1 + 32 * word, *const end = first + steps_in(word, length);
        uint32_t closers[COHORT], labels[COHORT];
        for (int lane = 0; lane < COHORT; lane++)
            closers[lane] = strings[lane][word].closers, labels[lane] = strings[lane][word].labels;
        words tokens[BLOCKS], targets[BLOCKS];
        memcpy(tokens, closers, sizeof tokens), memcpy(targets, labels, sizeof targets);
        for (NAMED(Step) *step = first; step < end; step++)
            UNROLLED for (int block = 0; block < BLOCKS; block++) {
                const ints closes = step->closes[block] = (ints)tokens[block] >> 31;
                const floats drive = (floats)((ints)a[block] ^ (closes & (ints)a_xor_b[block]));
                step->h[block] = h[block] = MAX(U[block] * h[block] + drive, ALL(0.0f));
                tokens[block] += tokens[block];
            }
        /* The sigmoids wait for no earlier step, so a loop of their own keeps the pipelines full. */
        for (NAMED(Step) *step = first; step < end; step++)
            UNROLLED for (int block = 0; block < BLOCKS; block++) {
                const floats state = step->h[block], target = WHERE((ints)targets[block] >> 31, ALL(1.0f));
                step->slopes[0][block] = NAMED(slope)(head[0][block] * state + head[2][block], ALL(1.0f), squared);
                step->slopes[1][block] = NAMED(slope)(head[1][block] * state + head[3][block], target, squared);
                targets[block] += targets[block];
            }
    }
}

/* The gradient of the string's summed loss. */
INLINE void NAMED(backward)(floats (*weights)[BLOCKS], const NAMED(Step) * steps, int length,
                            floats (*gradient)[BLOCKS]) {
    for (int block = 0; block < BLOCKS; block++) {
        floats g[WEIGHTS] = {{0}}, d = {0};
        for (const NAMED(Step) *step = steps + length; step > steps; step--) {
            floats h = step->h[block], d0 = step->slopes[0][block], d1 = step->slopes[1][block];
            d = WHERE(h > 0, d0 * weights[HEAD][block] + d1 * weights[HEAD + 1][block] + d * weights[RECURRENT][block]);
            g[OPENER] += WHERE(~step->closes[block], d), g[CLOSER] += WHERE(step->closes[block], d);
            g[RECURRENT] += d * step[-1].h[block];
            g[HEAD] += d0 * h, g[HEAD + 1] += d1 * h;
            g[HEAD_BIAS] += d0, g[HEAD_BIAS + 1] += d1;
        }
        g[BIAS_IH] = g[BIAS_HH] = g[OPENER] + g[CLOSER];
        for (int each = 0; each < WEIGHTS; each++) gradient[each][block] = g[each];
    }
}

INLINE void NAMED(train_with)(const Epoch *epoch, const int squared) {
    floats(*weights)[BLOCKS] = (void *)epoch->state;
    floats(*mean)[BLOCKS] = weights + WEIGHTS, (*square)[BLOCKS] = mean + WEIGHTS, gradient[WEIGHTS][BLOCKS];
    double decay1 = pow(BETA1, epoch->steps_done), decay2 = pow(BETA2, epoch->steps_done);
    for (Py_ssize_t step = 0; step < epoch->count; step++) {
        const Bits *strings[COHORT];
        const int length = choose(epoch, step, strings);
        NAMED(forward)(weights, strings, length, squared, epoch->scratch);
        NAMED(backward)(weights, epoch->scratch, length, gradient);
        decay1 = decay1 < 1e-30 ? 0 : decay1 * BETA1;
        decay2 = decay2 < 1e-30 ? 0 : decay2 * BETA2;
        const float scale = (squared ? 1.0f : 0.5f) / length;
        const float rate = epoch->rate / (1 - decay1), unbias = 1 / sqrt(1 - decay2);
        for (int each = 0; each < WEIGHTS; each++) {
            if (!epoch->bias && (each == BIAS_IH || each == BIAS_HH)) continue;
            for (int block = 0; block < BLOCKS; block++) {
                floats g = gradient[each][block] * scale;
                floats m = mean[each][block] += (float)(1 - BETA1) * (g - mean[each][block]);
                floats v = square[each][block] = (float)BETA2 * square[each][block] + (float)(1 - BETA2) * g * g;
                weights[each][block] -= rate * m / (SQRT(v) * unbias + EPSILON);
            }
        }
    }
}

INLINE void NAMED(validate_with)(const Validation *validation, const int squared) {
    floats(*weights)[BLOCKS] = (void *)validation->weights, drive[2][BLOCKS], line[2][2][2][BLOCKS];
    for (int block = 0; block < BLOCKS; block++)
        for (int each = 0; each < 2; each++) {
            drive[each][block] = weights[OPENER + each][block] + (weights[BIAS_IH][block] + weights[BIAS_HH][block]);
            for (int on = 0; on < 2; on++) {
                line[each][on][0][block] = weights[HEAD + each][block] * (on ? -LOG2E : LOG2E);
                line[each][on][1][block] = weights[HEAD_BIAS + each][block] * (on ? -LOG2E : LOG2E);
            }
        }
    memset(validation->losses, 0, COHORT * sizeof(double));
    for (Py_ssize_t string = 0; string < validation->count; string++) {
        const int length = validation->lengths[string];
        floats h[BLOCKS] = {{0}}, total[BLOCKS] = {{0}}, logits[32][2][BLOCKS];
        for (int word = 0; 32 * word < length; word++) {
            const int steps = steps_in(word, length);
            Bits bits = validation->strings[string * validation->width + word];
            for (int step = 0; step < steps; step++, bits.closers <<= 1, bits.labels <<= 1)
                for (int block = 0; block < BLOCKS; block++) {
                    const int on = bits.labels >> 31;
                    h[block] = MAX(weights[RECURRENT][block] * h[block] + drive[bits.closers >> 31][block], ALL(0.0f));
                    logits[step][0][block] = line[0][1][0][block] * h[block] + line[0][1][1][block];
                    logits[step][1][block] = line[1][on][0][block] * h[block] + line[1][on][1][block];
                }
            for (int step = 0; step < steps; step++)
                for (int output = 0; output < 2; output++)
                    for (int block = 0; block < BLOCKS; block++)
                        total[block] += NAMED(loss)(logits[step][output][block], squared);
        }
        const double share = 0.5 / length / validation->count;
        for (int lane = 0; lane < COHORT; lane++) validation->losses[lane] += share * ((float *)total)[lane];
    }
}

/* Each loss gets code of its own, with no branch inside the loops. */
TARGET static void NAMED(train)(const Epoch *epoch) {
    epoch->squared ? NAMED(train_with)(epoch, 1) : NAMED(train_with)(epoch, 0);
}

TARGET static void NAMED(validate)(const Validation *validation) {
    validation->squared ? NAMED(validate_with)(validation, 1) : NAMED(validate_with)(validation, 0);
}

#undef LANES
#undef TARGET
#undef NAMED
#undef MIN
#undef MAX
#undef SQRT
