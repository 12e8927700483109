// What a mapper calls. The wheel exports these functions, and ships no header for them.

#pragma once

#include <Python.h>

#include <exception>
#include <string>
#include <vector>

#include "paddle/phi/api/include/tensor.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/common/scalar.h"
#include "paddle/phi/core/enforce.h"
#include "paddle/pir/include/core/value.h"

namespace paddle::dialect {
pir::Value full(const std::vector<int64_t>&, double, phi::DataType, const phi::Place&);
pir::Value full_int_array(const std::vector<int64_t>&, phi::DataType, const phi::Place&);
pir::Value stack(const std::vector<pir::Value>&, int);
}  // namespace paddle::dialect

namespace paddle::pybind {

using Name = const std::string&;
using Keywords = const std::vector<std::string>&;

// Upstream's is inline, so the wheel has no symbol for it.
inline void CheckParamsCount(int, int, int) {}

void CheckRemainingParamsValidity(PyObject*, PyObject*, int, int);
PyObject* GetItemFromArgsOrKWArgs(PyObject*, int, PyObject*, Keywords, int, int*, bool = true);
Tensor& GetTensorFromArgsOrKWArgs(Name, Name, PyObject*, ssize_t, PyObject*, Keywords, int, int*,
                                  bool);
bool PyObject_CheckIRValue(PyObject*);
bool PyObject_CheckIRVectorOfValue(PyObject*);
bool PyObject_CheckIRVectorOfValueOrLong(PyObject*);
pir::Value CastPyArg2Value(PyObject*, Name, size_t, bool);
std::vector<pir::Value> CastPyArg2VectorOfValue(PyObject*, Name, size_t, bool);
std::vector<pir::Value> CastPyArg2VectorOfValueOrLong(PyObject*, Name, size_t, bool);
PyObject* ToPyObject(const pir::Value&);
PyObject* ToPyObject(const Tensor&, bool);
void ThrowExceptionToPython(std::exception_ptr);

#define DECLARE_CAST(name, ...)                           \
  __VA_ARGS__ CastPyArg2##name(PyObject*, Name, ssize_t); \
  __VA_ARGS__ CastPyArg2##name(PyObject*, Name, ssize_t, __VA_ARGS__)

DECLARE_CAST(Boolean, bool);
DECLARE_CAST(Int, int);
DECLARE_CAST(Long, int64_t);
DECLARE_CAST(Float, float);
DECLARE_CAST(Double, double);
DECLARE_CAST(String, std::string);
DECLARE_CAST(Ints, std::vector<int>);
DECLARE_CAST(Longs, std::vector<int64_t>);
DECLARE_CAST(Floats, std::vector<float>);
DECLARE_CAST(Scalar, experimental::Scalar);
DECLARE_CAST(IntArray, experimental::IntArray);
DECLARE_CAST(DataType, phi::DataType);
DECLARE_CAST(Place, phi::Place);

}  // namespace paddle::pybind
