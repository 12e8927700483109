// The interface of PaddleCppAPITest's src/file_manager.h, spelling included.
// That one writes to a fixed path, which two runs would share. This one writes
// where the worker says, whatever file name a test gives it.
#pragma once

#include <fstream>
#include <functional>
#include <mutex>
#include <shared_mutex>
#include <sstream>
#include <string>

namespace paddle_api_test {

class FileManerger {
 public:
  FileManerger() = default;
  explicit FileManerger(const std::string&) {}

  void setFileName(const std::string&) {}
  void createFile() { is_open_ = true; }
  void openAppend() { is_open_ = true; }
  void saveFile() { is_open_ = false; }
  void writeString(const std::string& text);
  void captureStdout(std::function<void()> action);

  FileManerger& operator<<(const std::string& text) {
    writeString(text);
    return *this;
  }

  template <typename T>
  FileManerger& operator<<(const T& value) {
    std::ostringstream text;
    text << value;
    return *this << text.str();
  }

 private:
  bool is_open_ = false;
};

class ThreadSafeParam {
 public:
  void set(const std::string& value);
  std::string get() const;

 private:
  std::string value_;
  mutable std::mutex mutex_;
};

}  // namespace paddle_api_test
