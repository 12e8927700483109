#include "paddle/phi/infermeta/nullary.h"

#include "paddle/phi/core/enforce.h"

namespace phi {

}  // namespace phi
