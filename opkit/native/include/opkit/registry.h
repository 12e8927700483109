// How an op's library tells the runtime what it holds.
//
// Nothing goes into phi::KernelFactory, so an op may share its name with a
// built-in and leave it alone. Every edit recompiles what is used of this file:
// keep its templates few and shallow.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "paddle/phi/backends/cpu/cpu_context.h"
#include "paddle/phi/common/int_array.h"
#include "paddle/phi/common/scalar.h"
#include "paddle/phi/core/dense_tensor.h"
#include "paddle/phi/core/meta_tensor.h"

namespace phi {

class GPUContext;

// A kernel parameter's type, spelt as opkit/emit/signatures.py spells it.
template <typename T>
inline constexpr const char* kOpkitSpelling = "?";

#define OPKIT_SPELL(...) \
  template <>            \
  inline constexpr const char* kOpkitSpelling<__VA_ARGS__> = #__VA_ARGS__

template <>
inline constexpr const char* kOpkitSpelling<const CPUContext&> =
    "const Context&";
template <>
inline constexpr const char* kOpkitSpelling<const GPUContext&> =
    "const Context&";
OPKIT_SPELL(const DenseTensor&);
OPKIT_SPELL(const paddle::optional<DenseTensor>&);
OPKIT_SPELL(const std::vector<const DenseTensor*>&);
OPKIT_SPELL(const paddle::optional<std::vector<const DenseTensor*>>&);
OPKIT_SPELL(DenseTensor*);
OPKIT_SPELL(std::vector<DenseTensor*>);
OPKIT_SPELL(bool);
OPKIT_SPELL(int);
OPKIT_SPELL(int64_t);
OPKIT_SPELL(float);
OPKIT_SPELL(double);
OPKIT_SPELL(DataType);
OPKIT_SPELL(DataLayout);
OPKIT_SPELL(Place);
OPKIT_SPELL(const std::string&);
OPKIT_SPELL(const Scalar&);
OPKIT_SPELL(const IntArray&);
OPKIT_SPELL(const std::vector<bool>&);
OPKIT_SPELL(const std::vector<int>&);
OPKIT_SPELL(const std::vector<int64_t>&);
OPKIT_SPELL(const std::vector<float>&);
OPKIT_SPELL(const std::vector<double>&);
OPKIT_SPELL(const std::vector<std::string>&);
OPKIT_SPELL(const std::vector<Scalar>&);

#undef OPKIT_SPELL

}  // namespace phi

namespace opkit {

using AnyFunction = void (*)();

// A kernel with its types erased. `call` takes one pointer for each parameter.
struct Kernel {
  AnyFunction function;
  void (*call)(AnyFunction function, void** arguments);
  const char* const* parameters;  // Ends with a null.
};

using InferMeta = void (*)(void** arguments, phi::MetaConfig config);

// Both add to the library that is being loaded.
bool AddKernel(const char* name,
               const char* backend,
               phi::DataType dtype,
               Kernel kernel);
bool AddInferMeta(const char* entry, InferMeta function);

template <typename Indices, typename... Parameters>
struct Unpack;

template <size_t... I, typename... Parameters>
struct Unpack<std::index_sequence<I...>, Parameters...> {
  static constexpr const char* kSpellings[] = {
      phi::kOpkitSpelling<Parameters>..., nullptr};

  static void CallKernel(AnyFunction function, void** arguments) {
    reinterpret_cast<void (*)(Parameters...)>(function)(
        *static_cast<std::remove_reference_t<Parameters>*>(arguments[I])...);
  }

  template <typename Function>
  static void CallInferMeta(void** arguments, phi::MetaConfig config) {
    if constexpr (std::is_invocable_v<Function,
                                      Parameters...,
                                      phi::MetaConfig>) {
      Function()(
          *static_cast<std::remove_reference_t<Parameters>*>(arguments[I])...,
          config);
    } else {
      Function::Plain(
          *static_cast<std::remove_reference_t<Parameters>*>(arguments[I])...);
    }
  }
};

template <typename... Parameters>
using UnpackFor = Unpack<std::index_sequence_for<Parameters...>, Parameters...>;

template <typename... Parameters>
Kernel Erase(void (*function)(Parameters...)) {
  return {reinterpret_cast<AnyFunction>(function),
          &UnpackFor<Parameters...>::CallKernel,
          UnpackFor<Parameters...>::kSpellings};
}

}  // namespace opkit

// The arguments after `function` are its parameter types, less any MetaConfig.
#define OPKIT_INFER_META(entry, function, ...)                               \
  struct OpkitInferMeta_##entry {                                            \
    template <typename... A>                                                 \
    auto operator()(A&&... a) -> decltype(function(a...)) {                  \
      function(a...);                                                        \
    }                                                                        \
    template <typename... A>                                                 \
    static void Plain(A&&... a) {                                            \
      function(a...);                                                        \
    }                                                                        \
  };                                                                         \
  static const bool opkit_infer_meta_##entry =                               \
      ::opkit::AddInferMeta(#entry,                                          \
                            &::opkit::UnpackFor<__VA_ARGS__>::CallInferMeta< \
                                OpkitInferMeta_##entry>);
