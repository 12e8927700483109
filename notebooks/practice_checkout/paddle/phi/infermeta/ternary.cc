#include "paddle/phi/infermeta/ternary.h"

#include "paddle/phi/core/enforce.h"

namespace phi {

}  // namespace phi
