// Stands ahead of Paddle's extension.h. It has the same tensors, API and
// registration macros, without pybind11 and PIR, which are most of the time
// that the real one takes to compile.
#pragma once

// The real one brings these, and sources count on that.
#include <algorithm>
#include <cassert>
#include <climits>
#include <cmath>
#include <cstring>
#include <iomanip>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <sstream>
#include <unordered_set>

// First, for it has to precede any use of what it declares.
#include "opkit/unknown_types.h"

#include "paddle/common/ddim.h"
#include "paddle/common/exception.h"
#include "paddle/common/layout.h"
#include "paddle/phi/api/all.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/enforce.h"
