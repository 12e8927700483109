// An nvcc that cannot build this is at fault itself, whatever the op.
#include <thrust/version.h>

#include "../probe.cc"

__global__ void Probe() {}
