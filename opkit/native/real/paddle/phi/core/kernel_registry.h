// Stands ahead of Paddle's kernel_registry.h in the full build. The real macros
// expand, so whatever they reject upstream is rejected here. Only the registrar
// that they construct is another, which leaves phi::KernelFactory alone.
#pragma once

// A library that nvcc builds may be run with no libphi_core to define these.
#ifndef __NVCC__
#include "opkit/unknown_types.h"
#endif

#include_next "paddle/phi/core/kernel_registry.h"

#include "opkit/registry.h"

namespace phi {

struct OpkitRegistrar {
  OpkitRegistrar(RegType,
                 const char* name,
                 const char* backend,
                 DataLayout,
                 DataType dtype,
                 KernelArgsParseFn,
                 KernelArgsDefFn,
                 void (*)(KernelContext*),
                 opkit::Kernel kernel) {
    opkit::AddKernel(name, backend, dtype, kernel);
  }

  OpkitRegistrar(RegType,
                 const char* name,
                 const char* backend,
                 DataLayout,
                 KernelArgsParseFn,
                 KernelArgsDefFn,
                 void (*)(KernelContext*),
                 opkit::Kernel kernel) {
    opkit::AddKernel(name, backend, DataType::ALL_DTYPE, kernel);
  }
};

// Paddle's own does its work at run time, and in libphi_core.
template <typename Function>
struct OpkitArgsParser {
  static constexpr KernelArgsParseFn Parse = nullptr;
};

}  // namespace phi

#define KernelArgsParseFunctor OpkitArgsParser
// Instantiated for the errors that it may give, and never emitted.
#undef PHI_KERNEL
#define PHI_KERNEL(...)                                                     \
  (false ? ::phi::KernelImpl<decltype(&__VA_ARGS__), &__VA_ARGS__>::Compute \
         : nullptr)
#define KernelRegistrar OpkitRegistrar
#undef PHI_VARIADIC_KERNEL
#define PHI_VARIADIC_KERNEL(...) ::opkit::Erase(&__VA_ARGS__)
