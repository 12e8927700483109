// In place of PaddleCppAPITest's main(). A worker calls it for one test at a
// time, so that a test which dies takes no other with it.
#include <algorithm>

#include "crash_report.cc"
#include "faults.cc"
#include "file_manager.cc"
#include "guarded_memory.cc"

#ifdef OPKIT_GOOGLETEST
#include "with_googletest.cc"
#else
#include "with_stand_in.cc"
#endif

paddle_api_test::ThreadSafeParam g_custom_param;

namespace opkit {
namespace {

std::string answer;
std::string last_event;

}  // namespace

void Record(const char* kind, const char* file, int line, std::string message) {
  std::replace(message.begin(), message.end(), '\n', ' ');
  std::replace(message.begin(), message.end(), '\0', ' ');
  const std::string event = std::string(kind) + '\t' + (file ? file : "") +
                            '\t' + std::to_string(line) + '\t' + message + '\n';
  if (event != last_event) answer += event;
  last_event = event;
}

}  // namespace opkit

extern "C" {

void opkit_start() {
  opkit::ReportCrashes();
  g_custom_param.set("result.txt");
}

// A line for each.
const char* opkit_list_tests() {
  opkit::answer.clear();
  for (const std::string& name : opkit::ListTests()) {
    opkit::answer += name + '\n';
  }
  return opkit::answer.c_str();
}

// A line for each thing recorded, or null if the output cannot be written.
const char* opkit_run_test(const char* name, const char* output_path) {
  opkit::answer.clear();
  opkit::last_event.clear();
  opkit::starts_line = true;
  opkit::output = std::fopen(output_path, "w");
  if (!opkit::output) return nullptr;
  opkit::RunTest(name);
  const bool has_failed = std::ferror(opkit::output);
  const bool is_written = std::fclose(opkit::output) == 0 && !has_failed;
  opkit::output = stdout;
  return is_written ? opkit::answer.c_str() : nullptr;
}

}  // extern "C"
