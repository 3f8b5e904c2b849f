/* The CPU kernel: its data, its instruction sets, and the module that cpu.py calls. lanes.h has the arithmetic.
 *
 * cpu.py passes contiguous arrays of the types below, whose indices are in range.
 */

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define COHORT 32
#define CACHE_LINE 64
#define BETA1 0.9
#define BETA2 0.999
#define EPSILON 1e-8f
#define LOG2E 1.44269504f

/* The rows of a cohort's weights, as in layout.py. */
enum { OPENER, CLOSER, RECURRENT, BIAS_IH, BIAS_HH, HEAD, HEAD_BIAS = HEAD + 2, WEIGHTS = HEAD_BIAS + 2 };

/* 32 steps of a string, the first in the top bit. */
typedef struct {
    uint32_t closers, labels;
} Bits;

typedef struct {
    int32_t length, first, size;
} Class;

typedef struct {
    float *state; /* The weights and Adam's two moments: [3][WEIGHTS][COHORT]. */
    void *scratch; /* Zeros: 4 * COHORT floats for each step of the longest string, and one more. */
    const Bits *strings;
    const Class *classes;
    const int32_t *pool, *slots;
    Py_ssize_t count, width;
    double steps_done, rate;
    int squared, bias;
} Epoch;

typedef struct {
    const float *weights;
    const Bits *strings;
    const int32_t *lengths;
    double *losses;
    Py_ssize_t count, width;
    int squared;
} Validation;

static inline int steps_in(int word, int length) { return length - 32 * word < 32 ? length - 32 * word : 32; }

/* Each lane's string at this step, as order.py defines it. Returns their length. */
static inline int choose(const Epoch *epoch, Py_ssize_t step, const Bits **strings) {
    const Class class = epoch->classes[epoch->slots[step]];
    const uint32_t rank = epoch->slots[step] - class.first, size = class.size;
    for (uint32_t lane = 0; lane < COHORT; lane++) {
        const uint32_t place = rank + lane * size / COHORT;
        strings[lane] = epoch->strings + epoch->width * epoch->pool[class.first + place - (place < size ? 0 : size)];
    }
    return class.length;
}

#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define NAMED(name) name##_avx512
#define MIN _mm512_min_ps
#define MAX _mm512_max_ps
#define SQRT _mm512_sqrt_ps
#include "lanes.h"

#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define NAMED(name) name##_avx2
#define MIN _mm256_min_ps
#define MAX _mm256_max_ps
#define SQRT _mm256_sqrt_ps
#include "lanes.h"

/* A dead unit's moments decay into the subnormals, which are slow here: flush them to zero meanwhile. */
#define FLUSHING(call)                           \
    do {                                         \
        const unsigned int flags = _mm_getcsr(); \
        _mm_setcsr(flags | 0x8040);              \
        call;                                    \
        _mm_setcsr(flags);                       \
    } while (0)
#else
#define FLUSHING(call) call
#endif

#define LANES 4
#define TARGET
#define NAMED(name) name##_portable
#define EITHER(mask, x, y) ((floats)(((mask) & (ints)(x)) | (~(mask) & (ints)(y))))
#define MIN(x, y) EITHER((x) < (y), x, y)
#define MAX(x, y) EITHER((x) > (y), x, y)
#define SQRT(x) ((floats){sqrtf((x)[0]), sqrtf((x)[1]), sqrtf((x)[2]), sqrtf((x)[3])})
#include "lanes.h"

typedef struct {
    const char *name;
    void (*train)(const Epoch *);
    void (*validate)(const Validation *);
} Kernel;

/* Those that this processor runs, the fastest first. */
static Kernel kernels[3];
static int kernel_count;

static const Kernel *kernel_named(const char *name) {
    for (int each = 0; each < kernel_count; each++)
        if (!strcmp(kernels[each].name, name)) return &kernels[each];
    PyErr_Format(PyExc_ValueError, "this processor has no %s", name);
    return NULL;
}

static PyObject *finish(const Kernel *kernel, Py_buffer *buffers, int count) {
    while (count--) PyBuffer_Release(&buffers[count]);
    return kernel ? Py_NewRef(Py_None) : NULL;
}

static PyObject *train(PyObject *module, PyObject *arguments) {
    const char *name;
    Py_buffer given[5];
    Epoch epoch;
    if (!PyArg_ParseTuple(arguments, "sw*y*y*y*y*nddpp", &name, given, given + 1, given + 2, given + 3, given + 4,
                          &epoch.width, &epoch.steps_done, &epoch.rate, &epoch.squared, &epoch.bias))
        return NULL;
    epoch.state = given[0].buf, epoch.strings = given[1].buf, epoch.classes = given[2].buf;
    epoch.pool = given[3].buf, epoch.slots = given[4].buf, epoch.count = given[4].len / sizeof(int32_t);
    char *memory = calloc(32 * epoch.width + 2, 4 * COHORT * sizeof(float));
    epoch.scratch = memory + -(uintptr_t)memory % CACHE_LINE;
    const Kernel *kernel = memory ? kernel_named(name) : (void *)PyErr_NoMemory();
    Py_BEGIN_ALLOW_THREADS
    if (kernel) FLUSHING(kernel->train(&epoch));
    Py_END_ALLOW_THREADS
    free(memory);
    return finish(kernel, given, 5);
}

static PyObject *validate(PyObject *module, PyObject *arguments) {
    const char *name;
    Py_buffer given[4];
    Validation validation;
    if (!PyArg_ParseTuple(arguments, "sy*y*y*w*np", &name, given, given + 1, given + 2, given + 3, &validation.width,
                          &validation.squared))
        return NULL;
    validation.weights = given[0].buf, validation.strings = given[1].buf, validation.lengths = given[2].buf;
    validation.losses = given[3].buf, validation.count = given[2].len / sizeof(int32_t);
    const Kernel *kernel = kernel_named(name);
    Py_BEGIN_ALLOW_THREADS
    if (kernel) FLUSHING(kernel->validate(&validation));
    Py_END_ALLOW_THREADS
    return finish(kernel, given, 4);
}

static PyObject *instruction_sets(PyObject *module, PyObject *nothing) {
    PyObject *names = PyTuple_New(kernel_count);
    for (int each = 0; names && each < kernel_count; each++)
        PyTuple_SetItem(names, each, PyUnicode_FromString(kernels[each].name));
    return names;
}

static PyMethodDef methods[] = {
    {"train", train, METH_VARARGS, NULL},
    {"validate", validate, METH_VARARGS, NULL},
    {"instruction_sets", instruction_sets, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    kernel_count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq"))
        kernels[kernel_count++] = (Kernel){"avx512", train_avx512, validate_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        kernels[kernel_count++] = (Kernel){"avx2", train_avx2, validate_avx2};
#endif
    kernels[kernel_count++] = (Kernel){"portable", train_portable, validate_portable};
    return PyModule_Create(&definition);
}
