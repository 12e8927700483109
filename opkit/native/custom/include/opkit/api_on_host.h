// Running a function of Paddle's C++ API, such as paddle::matmul or `x + y`, on
// tensors of a GPU that the wheel lacks. opkit/build/stand_ins.py generates a
// function under the same symbol. It calls the wheel's on copies on the host.
#pragma once

#include <dlfcn.h>

#include "paddle/extension.h"

namespace opkit::custom {

class ApiOnHost {
  using Tensor = paddle::Tensor;

 public:
  template <typename Result, typename... Parameters>
  static Result Call(const char* symbol, Parameters... arguments) {
    const auto function =
        reinterpret_cast<Result (*)(Parameters...)>(dlsym(RTLD_NEXT, symbol));
    ApiOnHost host;
    return host.Back(function(host.Copy(arguments)...));
  }

 private:
  Tensor Copy(const Tensor& tensor) {
    if (!tensor.defined() || !tensor.is_gpu()) return tensor;
    uses_gpu_ = true;
    return tensor.copy_to(phi::CPUPlace(), true);
  }

  // This is the tensor that a function such as add_ writes over, and returns.
  Tensor& Copy(Tensor& tensor) {
    written_ = &tensor;
    return written_copy_ = Copy(std::as_const(tensor));
  }

  std::vector<Tensor> Copy(const std::vector<Tensor>& tensors) {
    std::vector<Tensor> copies;
    for (const Tensor& tensor : tensors) copies.push_back(Copy(tensor));
    return copies;
  }

  paddle::optional<Tensor> Copy(const paddle::optional<Tensor>& tensor) {
    if (!tensor) return tensor;
    return Copy(*tensor);
  }

  phi::Place Copy(const phi::Place& place) {
    if (place.GetType() != phi::AllocationType::GPU) return place;
    uses_gpu_ = true;
    return phi::CPUPlace();
  }

  template <typename Attribute>
  const Attribute& Copy(const Attribute& value) {
    return value;
  }

  Tensor Back(Tensor&& result) const {
    if (!uses_gpu_ || !result.has_allocation()) return result;
    return result.contiguous().copy_to(phi::GPUPlace(), true);
  }

  Tensor& Back(Tensor& result) const {
    written_->copy_(result.contiguous(), written_->place(), true);
    return *written_;
  }

  std::vector<Tensor> Back(std::vector<Tensor>&& results) const {
    for (Tensor& result : results) result = Back(std::move(result));
    return results;
  }

  template <typename... Results>
  std::tuple<Results...> Back(std::tuple<Results...>&& results) const {
    const auto back = [this](Results&... each) {
      return std::tuple<Results...>(Back(std::move(each))...);
    };
    return std::apply(back, results);
  }

  bool uses_gpu_ = false;
  Tensor* written_ = nullptr;
  Tensor written_copy_;
};

}  // namespace opkit::custom
