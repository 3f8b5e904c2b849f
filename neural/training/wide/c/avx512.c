#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define SQRT _mm512_sqrt_ps
#include "epoch.h"

const Kernel avx512 = {"avx512", LANES, forward, train};
#endif
