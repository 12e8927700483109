// The wheel's headers include glog, which it does not ship. LOG prints, a
// failed CHECK aborts, and VLOG prints up to the level in GLOG_v, as upstream.
#pragma once

#include <cstdlib>
#include <iostream>

namespace opkit {

// Ends its line, and for a fatal one the process.
struct LogLine {
  explicit LogLine(const char* severity) : is_fatal(*severity == 'F') {
    std::cerr << severity << ": ";
  }

  ~LogLine() {
    std::cerr << std::endl;
    if (is_fatal) std::abort();
  }

  std::ostream& stream() const { return std::cerr; }

  static int Verbosity() {
    static const char* level = std::getenv("GLOG_v");
    return level ? std::atoi(level) : 0;
  }

  const bool is_fatal;
};

// Its & binds more loosely than <<, and leaves an expression of type void.
struct Discard {
  void operator&(std::ostream&) const {}
};

}  // namespace opkit

#define LOG(severity) ::opkit::LogLine(#severity).stream()
#define LOG_IF(severity, condition) \
  !(condition) ? (void)0 : ::opkit::Discard() & LOG(severity)
#define LOG_FIRST_N(severity, count) LOG(severity)
#define LOG_EVERY_N(severity, count) LOG(severity)
#define DLOG(severity) LOG_IF(severity, false)
#define VLOG_IS_ON(level) ((level) <= ::opkit::LogLine::Verbosity())
#define VLOG(level) LOG_IF(INFO, VLOG_IS_ON(level))
#define VLOG_IF(level, condition) LOG_IF(INFO, VLOG_IS_ON(level) && (condition))

#define CHECK(condition) \
  LOG_IF(FATAL, !(condition)) << "Check failed: " #condition " "
#define CHECK_EQ(a, b) CHECK((a) == (b))
#define CHECK_NE(a, b) CHECK((a) != (b))
#define CHECK_LT(a, b) CHECK((a) < (b))
#define CHECK_LE(a, b) CHECK((a) <= (b))
#define CHECK_GT(a, b) CHECK((a) > (b))
#define CHECK_GE(a, b) CHECK((a) >= (b))
