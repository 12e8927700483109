#pragma once

#include <Python.h>

namespace paddle {
namespace pybind {

}  // namespace pybind
}  // namespace paddle
