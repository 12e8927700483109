// Calls what sinking wrote, as upstream's generated bindings do, and gives Python the results.

#include "bindings.h"
#include "paddle/fluid/pybind/arg_pre_process.cc"
#include "paddle/fluid/pybind/args_mapper.cc"

using namespace paddle::pybind;

template <typename Call>
PyObject* Guarded(Call call) {
  try {
    return call();
  } catch (...) {
    ThrowExceptionToPython(std::current_exception());
    return nullptr;
  }
}

extern "C" PyObject* in_dynamic_graph(PyObject* args, PyObject* kwargs) {
  return Guarded([&] {
    paddle::Tensor* x;
    bool wrap = false;
    paddle::experimental::Scalar by, fill;
    paddle::experimental::IntArray shape;
    std::string mode;
    ShiftMapper(args, kwargs, &x, &wrap, &by, &shape, &fill, &mode);
    return Py_BuildValue(
        "lildds", x->numel(), wrap, shape[0], by.to<double>(), fill.to<double>(), mode.c_str());
  });
}

extern "C" PyObject* in_static_graph(PyObject* args, PyObject* kwargs) {
  return Guarded([&] {
    pir::Value x, by, shape;
    bool wrap = false;
    double fill;
    std::string mode;
    ShiftMapper(args, kwargs, &x, &wrap, &by, &shape, &fill, &mode);
    return Py_BuildValue("NNNd", ToPyObject(x), ToPyObject(by), ToPyObject(shape), fill);
  });
}

extern "C" PyObject* unported(PyObject*, PyObject*) {
  return Guarded([] {
    int count = 1;
    bool wide = false;
    RampPreProcess(&count, &wide);
    return PyBool_FromLong(wide);
  });
}
