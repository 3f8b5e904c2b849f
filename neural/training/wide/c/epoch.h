/* The passes over the string, a whole layer at a time, so that one matrix at a time needs the cache.
 *
 * Each instruction set's file includes this one, having defined LANES, TARGET, and SQRT on vectors.
 */

#include <math.h>
#include <string.h>

#include "network.h"
#include "vectors.h"

#include "cells.h"
#include "products.h"

INLINE Cell cell_at(const Network *network, const Layer *layer, ptrdiff_t step, ptrdiff_t unit) {
    return (Cell){
        .input = at(layer->from_input, step) + unit, .state = at(layer->from_state, step) + unit,
        .h = at(layer->h, step) + unit, .next_h = at(layer->h, step + 1) + unit,
        .c = at(layer->c, step) + unit, .next_c = at(layer->c, step + 1) + unit,
        .kept = network->kept.values + unit, .width = network->width,
    };
}

/* What a layer reads, or the head if `layer` is the depth. */
INLINE Series below(const Network *network, ptrdiff_t layer) {
    return layer ? after_first(network->layers[layer - 1].h) : network->tokens;
}

/* By value, here and below: no store of a vector can change the copies, so their fields stay in registers. */
TARGET static void layer_forward(const Network network, const Layer layer, Series x, ptrdiff_t steps) {
    const Matrix input = layer.input, state = layer.state;
    times_series(input.weights, input.rows, input.inputs + 1, input.columns, x, layer.from_input, steps);
    for (ptrdiff_t step = 0; step < steps; step++) {
        times_vector(state.weights, state.rows, state.columns, at(layer.h, step), at(layer.from_state, step), step);
        for (ptrdiff_t unit = 0; unit < network.width; unit += LANES)
            cell_forward(network.kind, cell_at(&network, &layer, step, unit));
    }
}

TARGET static void forward(Network *network, ptrdiff_t steps) {
    const Matrix head = network->head;
    for (ptrdiff_t each = 0; each < network->depth; each++)
        layer_forward(*network, network->layers[each], below(network, each), steps);
    const Series top = below(network, network->depth);
    times_series(head.weights, head.rows, head.inputs, head.columns, top, network->logits, steps);
}

/* Puts the gradient of the mean cross-entropy in place of the logits. */
static void loss_backward(const Network *network) {
    for (ptrdiff_t step = 0; step < network->steps; step++) {
        float *logits = at(network->logits, step);
        const int label = network->labels[step], right = label == 1;
        const double error = label < 0 ? 0 : 1 / (1 + exp((double)logits[right] - logits[!right])) / network->labelled;
        logits[right] = -error, logits[!right] = error;
    }
}

/* From the gradient by a matrix's outputs to that by the h which it read. */
TARGET static void pass_down(const Network *network, const Matrix *matrix, Series by_output) {
    const ptrdiff_t rows = matrix->rows;
    transpose(matrix);
    times_series(matrix->transposed, matrix->inputs, rows, rows, by_output, network->from_above, network->steps);
}

TARGET static void layer_backward(const Network network, const Layer layer, Adam adam) {
    const Series by_state = network.kind == GRU ? layer.from_state : layer.from_input;
    const ptrdiff_t rows = (network.width + PANEL - 1) / PANEL * PANEL;
    float *later = memset(network.from_later.values, 0, network.width * sizeof(float));
    memset(network.kept.values, 0, network.width * sizeof(float));
    transpose(&layer.state);
    for (ptrdiff_t step = network.steps - 1; step >= 0; step--) {
        for (ptrdiff_t unit = 0; unit < network.width; unit += LANES) {
            const floats by_h = VECTOR(at(network.from_above, step) + unit) + VECTOR(later + unit);
            cell_backward(network.kind, cell_at(&network, &layer, step, unit), by_h);
        }
        if (step) times_vector(layer.state.transposed, rows, layer.state.rows, at(by_state, step), later, step);
    }
    descend(&layer.state, by_state, layer.h, network.steps, adam);
}

TARGET static void train(Network *network, Adam adam) {
    forward(network, network->steps);
    loss_backward(network);
    pass_down(network, &network->head, network->logits);
    /* The head gets a bias here like any matrix, but no product reads it. */
    descend(&network->head, network->logits, below(network, network->depth), network->steps, adam);
    for (ptrdiff_t each = network->depth - 1; each >= 0; each--) {
        const Layer *layer = &network->layers[each];
        layer_backward(*network, *layer, adam);
        if (each) pass_down(network, &layer->input, layer->from_input);
        descend(&layer->input, layer->from_input, below(network, each), network->steps, adam);
    }
}
