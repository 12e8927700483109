// Nearly every custom op uses these, and compiling them is a third of the time
// of an edit. They are compiled once, into custom_op.o.
#pragma once

#include "paddle/extension.h"

#ifndef OPKIT_INSTANTIATION
#define OPKIT_INSTANTIATION extern template
#endif

OPKIT_INSTANTIATION class std::vector<paddle::Tensor>;
OPKIT_INSTANTIATION class std::vector<paddle::DataType>;
OPKIT_INSTANTIATION class std::vector<std::string>;
OPKIT_INSTANTIATION class std::vector<int64_t>;
OPKIT_INSTANTIATION class std::vector<std::vector<int64_t>>;

// Paddle's errors are formatted by these.
OPKIT_INSTANTIATION std::string paddle::string::Sprintf(const char*,
                                                        const char* const&,
                                                        const char* const&,
                                                        const int&);
OPKIT_INSTANTIATION std::string paddle::string::Sprintf(const char*,
                                                        const std::string&,
                                                        const char* const&,
                                                        const int&);
