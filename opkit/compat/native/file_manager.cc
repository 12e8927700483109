#include "opkit/file_manager.h"

#include <cstdio>
#include <exception>
#include <iostream>
#include <stdexcept>

#include "tests.h"

namespace paddle_api_test {
namespace {

// Anything shorter may be a field that happens to occur in the message.
constexpr size_t kShortestExcerpt = 12;
// opkit/compat/lines.py knows this mark.
const std::string kWithheld("\0opkit-what\0", 12);

// Two frameworks never word an error alike, so what a handler quotes of its
// exception is left out. Only here is it known where that text ends. It is
// recorded instead, to explain a throw on one side.
std::string WithoutExceptionText(std::string text) {
  if (!std::current_exception()) return text;
  try {
    throw;
  } catch (const std::exception& error) {
    const std::string message = error.what();
    opkit::Record("caught", nullptr, 0, message);
    if (text == message) return kWithheld;
    if (const size_t at = text.find(message);
        at != std::string::npos && message.size() >= kShortestExcerpt) {
      return text.replace(at, message.size(), kWithheld);
    }
    if (text.size() >= kShortestExcerpt &&
        message.find(text) != std::string::npos) {
      return kWithheld;
    }
  } catch (...) {
  }
  return text;
}

}  // namespace

void FileManerger::writeString(const std::string& given) {
  if (!is_open_) {
    throw std::runtime_error(
        "The test writes before createFile() or openAppend().");
  }
  static std::mutex mutex;
  const std::lock_guard<std::mutex> lock(mutex);
  const std::string text = WithoutExceptionText(given);
  std::fwrite(text.data(), 1, text.size(), opkit::output);
  // A crash must leave its case's label behind, and every line before it.
  const bool ends_line = text.find('\n') != std::string::npos;
  if (opkit::starts_line || ends_line) std::fflush(opkit::output);
  opkit::starts_line = ends_line;
}

void FileManerger::captureStdout(std::function<void()> action) {
  struct Capture {
    std::ostringstream text;
    std::streambuf* usual = std::cout.rdbuf(text.rdbuf());
    ~Capture() { std::cout.rdbuf(usual); }
  } capture;
  action();
  writeString(capture.text.str());
}

void ThreadSafeParam::set(const std::string& value) {
  const std::lock_guard<std::mutex> lock(mutex_);
  value_ = value;
}

std::string ThreadSafeParam::get() const {
  const std::lock_guard<std::mutex> lock(mutex_);
  return value_;
}

}  // namespace paddle_api_test
