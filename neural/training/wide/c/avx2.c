#if defined(__x86_64__)
#include <immintrin.h>

#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define SQRT _mm256_sqrt_ps
#include "epoch.h"

const Kernel avx2 = {"avx2", LANES, forward, train};
#endif
