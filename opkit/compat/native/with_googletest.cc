#include <gtest/gtest.h>

#include "tests.h"

namespace opkit {
namespace {

class Recorder : public testing::EmptyTestEventListener {
  void OnTestPartResult(const testing::TestPartResult& part) override {
    if (part.passed()) return;
    const std::string message = part.message();
    // googletest gives no place for an exception that leaves a test.
    const bool is_exception =
        !part.file_name() && message.find("C++ exception") != std::string::npos;
    const char* failure = is_exception ? "exception" : "assertion";
    Record(part.skipped() ? "skip" : failure,
           part.file_name(),
           part.line_number(),
           message);
  }
};

// Not at load time: parameterised tests are made from those registered so far.
testing::UnitTest& Initialised() {
  static testing::UnitTest* tests = [] {
    testing::InitGoogleTest();
    auto& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new Recorder);
    return testing::UnitTest::GetInstance();
  }();
  return *tests;
}

}  // namespace

std::vector<std::string> ListTests() {
  const testing::UnitTest& tests = Initialised();
  std::vector<std::string> names;
  for (int i = 0; i < tests.total_test_suite_count(); ++i) {
    const testing::TestSuite& suite = *tests.GetTestSuite(i);
    for (int j = 0; j < suite.total_test_count(); ++j) {
      names.push_back(std::string(suite.name()) + '.' +
                      suite.GetTestInfo(j)->name());
    }
  }
  return names;
}

void RunTest(const std::string& name) {
  testing::UnitTest& tests = Initialised();
  testing::GTEST_FLAG(filter) = name;
  [[maybe_unused]] const int status = tests.Run();
}

}  // namespace opkit
