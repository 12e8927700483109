// The wheel's headers include glog, which it does not ship. Logging compiles,
// and LOG prints; VLOG is silent, as it is by default upstream.
#pragma once

#include <iostream>

#define VLOG_IS_ON(level) false
#define VLOG(level) \
  while (false) std::cerr
#define LOG(severity) std::cerr << "\n" #severity ": "
#define LOG_FIRST_N(severity, count) LOG(severity)
