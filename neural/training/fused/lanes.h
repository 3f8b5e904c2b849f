/* The kernel for one instruction set, with one model in each vector lane.
 *
 * kernel.c includes this file once for each set, having defined LANES, TARGET, NAMED(name), and MIN, MAX and
 * SQRT on vectors.
 */

#define floats NAMED(floats)
#define ints NAMED(ints)
#define words NAMED(words)
#define INLINE TARGET static inline __attribute__((always_inline))
#define BLOCKS (COHORT / LANES)
#define ALL(x) ((floats){0} + (x))
#define WHERE(mask, x) ((floats)((mask) & (ints)(x)))

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t words __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

/* 2^x for |x| <= 60, within 2e-7 of its value. Adding 1.5 * 2^23 rounds x into the low bits. */
INLINE floats NAMED(power)(floats x) {
    floats shifted = x + 0x1.8p23f, r = x - (shifted - 0x1.8p23f);
    floats p = (((1.3264733e-3f * r + 9.6715126e-3f) * r + 5.5507337e-2f) * r + 0.24022242f) * r + 0.69314698f;
    return (floats)((words)(p * r + 1.0f) + ((words)shifted << 23));
}

/* The sigmoid of z, from x = -z log2(e). */
INLINE floats NAMED(sigmoid)(floats x) { return 1.0f / (1.0f + NAMED(power)(MAX(MIN(x, ALL(60.0f)), ALL(-60.0f)))); }

/* One output's loss, from x = log2(e) times the logit, signed so that it is negative on the right side. */
INLINE floats NAMED(loss)(floats x, const int squared) {
    if (squared) {
        floats error = NAMED(sigmoid)(-x);
        return error * error;
    }
    /* log(1 + e) = 2 atanh(s), which keeps its precision as e goes to 0. */
    floats e = NAMED(power)(MAX(MIN(x, -x), ALL(-60.0f))), s = e / (2.0f + e), t = s * s;
    floats series = (((0.28011983f * t + 0.28001806f) * t + 0.40021527f) * t + 0.66666416f) * t + 2.0f;
    return MAX(x, ALL(0.0f)) * (1 / LOG2E) + s * series;
}

/* The gradient of one string's summed loss, less the constant factor of the squared error's.
 *
 * The state depends on three numbers only, a, b and U, so its derivatives are carried forward beside it, and
 * one pass does the work of a forward and a backward one.
 */
INLINE void NAMED(gradient)(floats (*weights)[BLOCKS], const Bits *const *strings, int length, const int squared,
                            floats (*gradient)[BLOCKS]) {
    floats states[32][BLOCKS], by_a[32][BLOCKS], by_b[32][BLOCKS], by_U[32][BLOCKS];
    uint32_t closers[COHORT], labels[COHORT];
    memset(gradient, 0, WEIGHTS * COHORT * sizeof(float));
    for (int word = 0; 32 * word < length; word++) {
        const int steps = length - 32 * word < 32 ? length - 32 * word : 32;
        for (int lane = 0; lane < COHORT; lane++) {
            closers[lane] = strings[lane][word].closers;
            labels[lane] = strings[lane][word].labels;
        }
        for (int block = 0; block < BLOCKS; block++) {
            const floats bias = weights[BIAS_IH][block] + weights[BIAS_HH][block], U = weights[RECURRENT][block];
            const floats a = weights[OPENER][block] + bias, b = weights[CLOSER][block] + bias;
            floats h = {0}, h_a = {0}, h_b = {0}, h_U = {0};
            if (word) h = states[31][block], h_a = by_a[31][block], h_b = by_b[31][block], h_U = by_U[31][block];
            words tokens = ((words *)closers)[block];
            for (int step = 0; step < steps; step++, tokens <<= 1) {
                ints closes = (ints)tokens >> 31;
                floats sum = U * h + (floats)((ints)a ^ (closes & ((ints)a ^ (ints)b)));
                ints on = sum > 0;
                by_a[step][block] = h_a = WHERE(on, U * h_a + WHERE(~closes, ALL(1.0f)));
                by_b[step][block] = h_b = WHERE(on, U * h_b + WHERE(closes, ALL(1.0f)));
                by_U[step][block] = h_U = WHERE(on, U * h_U + h);
                states[step][block] = h = MAX(sum, ALL(0.0f));
            }
        }
        /* Each stage is a loop of its own: short independent rounds keep the pipelines full. */
        floats outputs[2][32][BLOCKS];
        for (int output = 0; output < 2; output++)
            for (int block = 0; block < BLOCKS; block++) {
                const floats slope = weights[HEAD + output][block] * -LOG2E;
                const floats offset = weights[HEAD_BIAS + output][block] * -LOG2E;
                for (int step = 0; step < steps; step++)
                    outputs[output][step][block] = slope * states[step][block] + offset;
            }
        for (int output = 0; output < 2; output++)
            for (int step = 0; step < steps; step++)
                for (int block = 0; block < BLOCKS; block++)
                    outputs[output][step][block] = NAMED(sigmoid)(outputs[output][step][block]);
        for (int block = 0; block < BLOCKS; block++) {
            floats g[WEIGHTS] = {{0}};
            words targets = ((words *)labels)[block];
            for (int step = 0; step < steps; step++, targets <<= 1) {
                floats h = states[step][block], first = outputs[0][step][block], second = outputs[1][step][block];
                floats d0 = first - 1.0f, d1 = second - WHERE((ints)targets >> 31, ALL(1.0f));
                if (squared) d0 *= first * (1.0f - first), d1 *= second * (1.0f - second);
                floats d = d0 * weights[HEAD][block] + d1 * weights[HEAD + 1][block];
                g[OPENER] += d * by_a[step][block];
                g[CLOSER] += d * by_b[step][block];
                g[RECURRENT] += d * by_U[step][block];
                g[HEAD] += d0 * h, g[HEAD + 1] += d1 * h;
                g[HEAD_BIAS] += d0, g[HEAD_BIAS + 1] += d1;
            }
            g[BIAS_IH] = g[BIAS_HH] = g[OPENER] + g[CLOSER];
            for (int each = 0; each < WEIGHTS; each++) gradient[each][block] += g[each];
        }
    }
}

INLINE void NAMED(train_with)(const Epoch *epoch, const int squared) {
    floats(*weights)[BLOCKS] = (void *)epoch->state;
    floats(*mean)[BLOCKS] = weights + WEIGHTS, (*square)[BLOCKS] = mean + WEIGHTS, gradient[WEIGHTS][BLOCKS];
    double decay1 = pow(BETA1, epoch->steps_done), decay2 = pow(BETA2, epoch->steps_done);
    for (Py_ssize_t step = 0; step < epoch->count; step++) {
        const Bits *strings[COHORT];
        const int length = choose(epoch, step, strings);
        NAMED(gradient)(weights, strings, length, squared, gradient);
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
            const int steps = length - 32 * word < 32 ? length - 32 * word : 32;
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
