/* Lays a network out in one block of memory, and moves weights between that and PyTorch's order. */

#include "network.h"

#include <stdlib.h>

typedef struct {
    float *base;
    size_t used;
} Arena;

static ptrdiff_t padded(ptrdiff_t count, ptrdiff_t unit) { return (count + unit - 1) / unit * unit; }

static float *take(Arena *arena, ptrdiff_t count) {
    float *taken = arena->base ? arena->base + arena->used : NULL;
    arena->used += padded(count, LINE);
    return taken;
}

/* An odd number of lines between steps spreads them over the cache's sets, whatever the width. */
static Series series(Arena *arena, const Network *network, ptrdiff_t steps, ptrdiff_t size) {
    const ptrdiff_t stride = padded(padded(size + GROUP, network->panel), LINE) | LINE;
    return (Series){take(arena, (steps + GROUP) * stride), stride};
}

static Matrix matrix(Arena *arena, const Network *network, ptrdiff_t rows, ptrdiff_t inputs) {
    Matrix made = {.rows = padded(rows, network->panel), .inputs = inputs, .columns = padded(inputs + 1, GROUP)};
    made.weights = take(arena, made.rows * made.columns);
    made.mean = take(arena, made.rows * made.columns);
    made.square = take(arena, made.rows * made.columns);
    made.transposed = take(arena, made.rows * padded(inputs, network->panel));
    return made;
}

static void lay_out(Network *network, Arena *arena) {
    const ptrdiff_t width = network->width, rows = network->gates * width, length = network->length;
    for (ptrdiff_t each = 0; each < network->depth; each++) {
        Layer *layer = &network->layers[each];
        layer->input = matrix(arena, network, rows, each ? width : 2);
        layer->state = matrix(arena, network, rows, width);
        layer->h = series(arena, network, length, width);
        layer->c = series(arena, network, length, width);
        layer->from_input = series(arena, network, length, rows);
        layer->from_state = series(arena, network, length, rows);
        /* Only a GRU keeps anything there, so the others use one row again and again. */
        if (network->kind != GRU) layer->from_state.stride = 0;
    }
    network->head = matrix(arena, network, 2, width);
    network->tokens = series(arena, network, length, 2);
    network->logits = series(arena, network, length, 2);
    network->from_above = series(arena, network, length, width);
    network->from_later = series(arena, network, 1, width);
    network->kept = series(arena, network, 1, width);
}

static void write_inputs(Network *network, const int8_t *tokens, const int8_t *labels) {
    network->labels = labels;
    for (ptrdiff_t step = 0; step < network->length; step++) {
        at(network->tokens, step)[tokens[step] != 0] = at(network->tokens, step)[2] = 1;
        if (labels[step] >= 0) network->steps = step + 1, network->labelled++;
    }
    for (ptrdiff_t each = 0; each < network->depth; each++)
        for (ptrdiff_t step = 0; step <= network->length; step++) at(network->layers[each].h, step)[network->width] = 1;
}

int allocate(Network *network, int lanes, const int8_t *tokens, const int8_t *labels) {
    network->gates = network->kind == LSTM ? 4 : network->kind == GRU ? 3 : 1;
    network->panel = 2 * lanes, network->width = padded(network->units, lanes);
    if (!(network->layers = calloc(network->depth, sizeof(Layer)))) return 0;
    Arena measured = {0};
    lay_out(network, &measured);
    if (!(network->memory = calloc(measured.used + LINE, sizeof(float)))) return 0;
    lay_out(network, &(Arena){(float *)padded((intptr_t)network->memory, LINE * sizeof(float))});
    write_inputs(network, tokens, labels);
    return 1;
}

void release(Network *network) {
    free(network->layers);
    free(network->memory);
}

/* One tensor, which is `count` columns from `first` on. Returns where the next tensor begins. */
static float *move(const Network *network, const Matrix *matrix, ptrdiff_t first, ptrdiff_t count, float *flat,
                   Transfer way) {
    const int head = matrix == &network->head;
    const ptrdiff_t panel = network->panel;
    float *values = way == MEANS_OUT ? matrix->mean : matrix->weights;
    for (ptrdiff_t each = 0; each < (head ? 2 : network->gates * network->units); each++) {
        const ptrdiff_t row = head ? each : each / network->units * network->width + each % network->units;
        float *place = values + (row / panel * matrix->columns + first) * panel + row % panel;
        for (ptrdiff_t column = 0; column < count; column++, flat++, place += panel)
            way == WEIGHTS_IN ? (*place = *flat) : (*flat = *place);
    }
    return flat;
}

void transfer(Network *network, float *flat, Transfer way) {
    for (ptrdiff_t each = 0; each < network->depth; each++) {
        const Matrix *input = &network->layers[each].input, *state = &network->layers[each].state;
        flat = move(network, input, 0, each ? network->units : 2, flat, way);
        flat = move(network, state, 0, network->units, flat, way);
        flat = move(network, input, input->inputs, 1, flat, way);
        flat = move(network, state, state->inputs, 1, flat, way);
    }
    move(network, &network->head, 0, network->units, flat, way);
}
