#pragma once

#include <vector>

namespace thrust {

template <typename T>
using host_vector = std::vector<T>;

}  // namespace thrust
