#include <gtest/gtest.h>

#include <memory>

#include "tests.h"

namespace testing {
namespace {

std::vector<TestInfo>& Registered() {
  static std::vector<TestInfo> tests;
  return tests;
}

const TestInfo* running = nullptr;
bool has_stopped = false;

std::string FullName(const TestInfo& test) {
  return std::string(test.test_suite_name()) + '.' + test.name();
}

template <typename Step>
void Attempt(Step step) {
  try {
    return step();
  } catch (const std::exception& error) {
    opkit::Record("exception", nullptr, 0, error.what());
  } catch (...) {
    opkit::Record("exception", nullptr, 0, "not a std::exception");
  }
  has_stopped = true;
}

}  // namespace

const TestInfo* UnitTest::current_test_info() const { return running; }

namespace internal {

bool Register(TestInfo test) {
  Registered().push_back(test);
  return true;
}

void Event::operator=(const Message& message) const {
  opkit::Record(kind, file, line, text + (" " + message.GetString()));
  has_stopped |= stops;
}

struct Runner {
  static void Run(const TestInfo& info) {
    running = &info;
    has_stopped = false;
    std::unique_ptr<Test> test;
    Attempt(info.set_up_suite);
    if (!has_stopped) Attempt([&] { test.reset(info.make()); });
    if (test) {
      Attempt([&] { test->SetUp(); });
      if (!has_stopped) Attempt([&] { test->TestBody(); });
      Attempt([&] { test->TearDown(); });
      test.reset();
    }
    Attempt(info.tear_down_suite);
  }
};

}  // namespace internal
}  // namespace testing

namespace opkit {

std::vector<std::string> ListTests() {
  std::vector<std::string> names;
  for (const auto& test : testing::Registered()) {
    names.push_back(testing::FullName(test));
  }
  return names;
}

void RunTest(const std::string& name) {
  for (const auto& test : testing::Registered()) {
    if (testing::FullName(test) == name) testing::internal::Runner::Run(test);
  }
}

}  // namespace opkit
