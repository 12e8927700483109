// What is linked into the library of each custom op. It is one translation
// unit, for the reason given in ../runtime.cc.
#define OPKIT_INSTANTIATION template
#include "opkit/common_templates.h"

#include "calls.cc"
#include "registrations.cc"
#include "tensors.cc"
