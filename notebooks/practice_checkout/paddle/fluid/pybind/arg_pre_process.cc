#include "paddle/fluid/pybind/arg_pre_process.h"

namespace paddle {
namespace pybind {

}  // namespace pybind
}  // namespace paddle
