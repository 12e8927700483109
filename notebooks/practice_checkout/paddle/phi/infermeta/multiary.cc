#include "paddle/phi/infermeta/multiary.h"

#include "paddle/phi/core/enforce.h"

namespace phi {

}  // namespace phi
