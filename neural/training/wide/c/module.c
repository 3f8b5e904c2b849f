/* The module that cpu.py calls, with contiguous arrays of the sizes that the network implies. */

#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <math.h>
#include <string.h>

#include "network.h"

/* Weights times steps between two looks for Ctrl-C: about a tenth of a second. */
#define BURST 1e9

/* Gradients fade into the subnormals over a long string, and those are slow on x86: flush them to zero meanwhile. */
#if defined(__x86_64__)
#include <xmmintrin.h>
#define GET_MODE() _mm_getcsr()
#define SET_MODE(mode) _mm_setcsr(mode)
#else
#define GET_MODE() 0
#define SET_MODE(mode) (void)(mode)
#endif
#define FLUSH_TO_ZERO 0x8040

/* The fastest first. */
static const Kernel *usable[3];
static int usable_count;

static void run_epochs(const Kernel *kernel, Network *network, Py_ssize_t done, Py_ssize_t last, double rate) {
    const unsigned int mode = GET_MODE();
    SET_MODE(mode | FLUSH_TO_ZERO);
    for (Py_ssize_t epoch = done + 1; epoch <= last; epoch++) {
        const double root = sqrt(1 - pow(BETA2, epoch));
        kernel->train(network, (Adam){rate * root / (1 - pow(BETA1, epoch)), EPSILON * root});
    }
    SET_MODE(mode);
}

static void write_results(const Kernel *kernel, Network *network, float *weights, float *means, float *logits) {
    kernel->forward(network, network->length);
    for (Py_ssize_t step = 0; step < network->length; step++)
        memcpy(logits + 2 * step, at(network->logits, step), 2 * sizeof(float));
    transfer(network, weights, WEIGHTS_OUT);
    if (means) transfer(network, means, MEANS_OUT);
}

enum { TOKENS, LABELS, WEIGHTS, MEANS, LOGITS, BUFFERS };

static PyObject *run(const Kernel *kernel, Network *network, Py_buffer *given, Py_ssize_t epochs, double rate) {
    if (!allocate(network, kernel->lanes, given[TOKENS].buf, given[LABELS].buf)) return PyErr_NoMemory();
    transfer(network, given[WEIGHTS].buf, WEIGHTS_IN);
    const Py_ssize_t burst = 1 + BURST / (given[WEIGHTS].len / sizeof(float)) / (network->steps + 1);
    for (Py_ssize_t done = 0; done < epochs; done += burst) {
        Py_BEGIN_ALLOW_THREADS
        run_epochs(kernel, network, done, done + burst < epochs ? done + burst : epochs, rate);
        Py_END_ALLOW_THREADS
        if (PyErr_CheckSignals()) return NULL;
    }
    Py_BEGIN_ALLOW_THREADS
    write_results(kernel, network, given[WEIGHTS].buf, given[MEANS].len ? given[MEANS].buf : NULL, given[LOGITS].buf);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static PyObject *fit(PyObject *module, PyObject *arguments) {
    const char *name;
    int kind, choice = 0;
    Py_ssize_t depth, units, epochs;
    double rate;
    Py_buffer given[BUFFERS];
    if (!PyArg_ParseTuple(arguments, "sinnndy*y*w*w*w*", &name, &kind, &depth, &units, &epochs, &rate, given + TOKENS,
                          given + LABELS, given + WEIGHTS, given + MEANS, given + LOGITS))
        return NULL;
    while (choice < usable_count && strcmp(usable[choice]->name, name)) choice++;
    Network network = {.kind = kind, .depth = depth, .units = units, .length = given[TOKENS].len};
    PyObject *result = choice < usable_count ? run(usable[choice], &network, given, epochs, rate)
                                             : PyErr_Format(PyExc_ValueError, "this processor has no %s", name);
    release(&network);
    for (int each = 0; each < BUFFERS; each++) PyBuffer_Release(given + each);
    return result;
}

static PyObject *instruction_sets(PyObject *module, PyObject *nothing) {
    PyObject *names = PyTuple_New(usable_count);
    for (int each = 0; names && each < usable_count; each++)
        PyTuple_SetItem(names, each, PyUnicode_FromString(usable[each]->name));
    return names;
}

static PyMethodDef methods[] = {{"fit", fit, METH_VARARGS}, {"instruction_sets", instruction_sets, METH_NOARGS}, {0}};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_kernel", .m_size = -1, .m_methods = methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    usable_count = 0;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq")) usable[usable_count++] = &avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) usable[usable_count++] = &avx2;
#endif
    usable[usable_count++] = &portable;
    return PyModule_Create(&definition);
}
