// The emulator's own code, which is optimised and not instrumented. As one
// translation unit, the path of each load and store is inlined.
#include "api.cc"
#include "fiber.cc"
#include "half.cc"
#include "heap.cc"
#include "in_flight.cc"
#include "instrumentation.cc"
#include "inverse_erf.cc"
#include "library_call.cc"
#include "memory.cc"
#include "races.cc"
#include "threads.cc"
#include "warps.cc"
