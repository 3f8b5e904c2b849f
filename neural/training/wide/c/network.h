/* One network in memory, with all that its training needs. */

#include <stddef.h>
#include <stdint.h>

/* Columns come in multiples of GROUP, which the unrolling of every product divides. */
#define GROUP 12
#define LINE 16 /* Floats in a cache line. */

typedef enum { RELU, TANH, GRU, LSTM } Kind;

/* A vector for each step. What lies past a vector's end is 0, unless it is the 1 that a bias multiplies. */
typedef struct {
    float *values;
    ptrdiff_t stride;
} Series;

/* A panel is two vectors' worth of rows, column after column, so that a product reads memory in one stream.
 * Column `inputs` holds the bias. Rows and columns of padding are 0, and so are their gradients. */
typedef struct {
    float *weights, *mean, *square; /* [rows / panel][columns][panel]; the last two are Adam's moments. */
    float *transposed;              /* [inputs / panel][rows][panel], for the backward pass. */
    ptrdiff_t rows, inputs, columns;
} Matrix;

typedef struct {
    Matrix input, state;
    Series h, c; /* Step t reads row t and writes row t + 1. */
    /* What the two matrices give. The cell keeps there what it will need, and later the gradients of both. */
    Series from_input, from_state;
} Layer;

typedef struct {
    Kind kind;
    ptrdiff_t depth, units, gates;
    ptrdiff_t panel, width; /* The width is the units, padded to whole vectors. */
    ptrdiff_t length, steps, labelled;
    const int8_t *labels; /* For each step 0, 1, or -1 for none. */
    Layer *layers;
    Matrix head;
    Series tokens, logits;
    Series from_above, from_later, kept; /* Gradients by h; the last passes through the cell, by c in an LSTM. */
    void *memory;
} Network;

/* The step size and epsilon, with this step's corrections for bias folded in. */
typedef struct {
    float rate, epsilon;
} Adam;

typedef struct {
    const char *name;
    int lanes;
    void (*forward)(Network *, ptrdiff_t steps);
    void (*train)(Network *, Adam);
} Kernel;

#define BETA1 0.9
#define BETA2 0.999
#define EPSILON 1e-8

static inline float *at(Series series, ptrdiff_t step) { return series.values + step * series.stride; }

static inline Series from(Series series, ptrdiff_t place) { return (Series){series.values + place, series.stride}; }

static inline Series after_first(Series series) { return (Series){at(series, 1), series.stride}; }

#pragma GCC visibility push(hidden)
extern const Kernel avx512, avx2, portable;

typedef enum { WEIGHTS_IN, WEIGHTS_OUT, MEANS_OUT } Transfer;

/* From the kind, depth, units and length. False if memory runs out. Either way, release it afterwards. */
int allocate(Network *, int lanes, const int8_t *tokens, const int8_t *labels);
void release(Network *);
/* `flat` has the tensors of the state dict, one after the other. */
void transfer(Network *, float *flat, Transfer);
#pragma GCC visibility pop
