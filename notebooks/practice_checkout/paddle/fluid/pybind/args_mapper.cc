#include "paddle/fluid/pybind/args_mapper.h"

namespace paddle {
namespace pybind {

}  // namespace pybind
}  // namespace paddle
