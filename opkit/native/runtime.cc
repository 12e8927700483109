// The runtime is one translation unit, because parsing Paddle's headers is most
// of what it costs, and it is built while a user waits for a first verdict.
#include "abi.cc"
#include "cpu_device.cc"
#include "crash_report.cc"
#include "faults.cc"
#include "guarded_memory.cc"
#include "invoke.cc"
#include "probes.cc"
#include "throw_site.cc"

#ifdef OPKIT_WITHOUT_PHI_CORE
#include "core/context.cc"
#include "core/dense_tensor.cc"
#include "core/infer_meta.cc"
#endif
