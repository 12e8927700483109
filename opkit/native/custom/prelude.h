// What is precompiled for a custom op.
#include "opkit/probes.h"
#include "paddle/extension.h"
