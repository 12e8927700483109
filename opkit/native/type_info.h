// Paddle's headers declare these, and only its libraries define them.
#pragma once

#include "paddle/phi/core/utils/type_registry.h"

namespace phi {

template <typename Base, typename Derived>
const TypeInfo<Base> TypeInfoTraits<Base, Derived>::kType =
    RegisterStaticType<Base>(Derived::name());

template <typename Base, typename Derived>
TypeInfoTraits<Base, Derived>::TypeInfoTraits() {
  static_cast<Derived*>(this)->type_info_ = kType;
}

template <typename Base, typename Derived>
bool TypeInfoTraits<Base, Derived>::classof(const Base* object) {
  return object->type_info() == kType;
}

}  // namespace phi
