// What a GPU build of Paddle would supply. One translation unit, for the reason
// given in ../runtime.cc.
#include "custom_ops.cc"
#include "errors.cc"
#include "fill.cc"
#include "flags.cc"
#include "gpu_context.cc"
#include "gpu_device.cc"
#include "host_copies.cc"
#include "transfers.cc"
