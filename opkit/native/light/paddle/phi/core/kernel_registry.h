// Stands ahead of Paddle's kernel_registry.h in the quick build. The real one
// triples the time that g++ takes over an edit, precompiled or not.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <unordered_map>
#include <unordered_set>

// First, for it has to precede any use of what it declares.
#include "opkit/unknown_types.h"

#include "opkit/registry.h"
#include "paddle/phi/backends/gpu/gpu_context.h"
#include "paddle/phi/common/backend.h"

// The braces after a registration become a template that is never instantiated.
#define OPKIT_IGNORE_BODY(name)                \
  template <typename Key, typename Registered> \
  static void name(const Key& kernel_key, Registered* kernel)

#define PD_REGISTER_KERNEL(name, backend, layout, function, ...)          \
  template <typename... T>                                                \
  static bool OpkitRegister_##name##_##backend##_##layout() {             \
    return (::opkit::AddKernel(                                           \
                #name,                                                    \
                #backend,                                                 \
                ::phi::CppTypeToDataType<T>::Type(),                      \
                ::opkit::Erase(&function<T, ::phi::backend##Context>)) && \
            ...);                                                         \
  }                                                                       \
  static const bool opkit_registered_##name##_##backend##_##layout =      \
      OpkitRegister_##name##_##backend##_##layout<__VA_ARGS__>();         \
  OPKIT_IGNORE_BODY(OpkitBody_##name##_##backend##_##layout)

#define PD_REGISTER_KERNEL_FOR_ALL_DTYPE(name, backend, layout, function) \
  static const bool opkit_registered_##name##_##backend##_##layout =      \
      ::opkit::AddKernel(#name,                                           \
                         #backend,                                        \
                         ::phi::DataType::ALL_DTYPE,                      \
                         ::opkit::Erase(&function));                      \
  OPKIT_IGNORE_BODY(OpkitBody_##name##_##backend##_##layout)

#ifdef PADDLE_WITH_CUDA
#define PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE(name, layout, function) \
  PD_REGISTER_KERNEL_FOR_ALL_DTYPE(                                      \
      name, GPU, layout, function<::phi::GPUContext>)
#else
#define PD_REGISTER_KERNEL_FOR_ALL_BACKEND_DTYPE(name, layout, function) \
  PD_REGISTER_KERNEL_FOR_ALL_DTYPE(                                      \
      name, CPU, layout, function<::phi::CPUContext>)
#endif
