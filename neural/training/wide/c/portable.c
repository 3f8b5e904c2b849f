#define LANES 4
#define TARGET
#define SQRT(x) ((floats){sqrtf((x)[0]), sqrtf((x)[1]), sqrtf((x)[2]), sqrtf((x)[3])})
#include "epoch.h"

const Kernel portable = {"portable", LANES, forward, train};
