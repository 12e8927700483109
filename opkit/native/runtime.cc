// The runtime is one translation unit, because parsing Paddle's headers is most
// of what it costs, and it is built while a user waits for a first verdict.
#include "abi.cc"
#include "crash_report.cc"
#include "guarded_memory.cc"
#include "invoke.cc"
