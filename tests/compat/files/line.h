// A test's own header, which the kit must find beside it.
#pragma once

#include <gtest/gtest.h>

#include "../../src/file_manager.h"

extern paddle_api_test::ThreadSafeParam g_custom_param;

constexpr bool kPaddle = USE_PADDLE_API;

#define OPEN(label)                                         \
  paddle_api_test::FileManerger file(g_custom_param.get()); \
  file.openAppend();                                        \
  file << label " "
