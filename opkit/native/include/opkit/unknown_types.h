// Paddle's headers would have every file compile the registry behind these
// constants, which takes longer than a kernel does. The wheel has them already.
#pragma once

#include "paddle/phi/core/utils/type_registry.h"

namespace phi {
class DeviceContext;
class TensorBase;
struct StorageProperties;
extern template const TypeInfo<TensorBase> TypeInfo<TensorBase>::kUnknownType;
extern template const TypeInfo<DeviceContext>
    TypeInfo<DeviceContext>::kUnknownType;
extern template const TypeInfo<StorageProperties>
    TypeInfo<StorageProperties>::kUnknownType;
}  // namespace phi
