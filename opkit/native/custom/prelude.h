// What is precompiled for a custom op.
#include "opkit/common_templates.h"
#include "opkit/probes.h"
