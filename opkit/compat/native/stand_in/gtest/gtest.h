// As much of googletest as PaddleCppAPITest's conventions use, for a machine
// that has none. A file that names anything else is told to install it.
#pragma once

// Tests rely on googletest to bring these in.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

namespace testing {
namespace internal {
struct Runner;
}  // namespace internal

class Test {
 public:
  virtual ~Test() = default;

 protected:
  static void SetUpTestSuite() {}
  static void TearDownTestSuite() {}
  virtual void SetUp() {}
  virtual void TearDown() {}

 private:
  friend internal::Runner;
  virtual void TestBody() = 0;
};

struct TestInfo {
  const char* test_suite_name() const { return suite; }
  const char* name() const { return test; }

  const char* suite;
  const char* test;
  Test* (*make)();
  void (*set_up_suite)();
  void (*tear_down_suite)();
};

struct UnitTest {
  static UnitTest* GetInstance() {
    static UnitTest instance;
    return &instance;
  }
  const TestInfo* current_test_info() const;
};

class Message {
 public:
  template <typename T>
  Message& operator<<(const T& value) {
    text_ << value;
    return *this;
  }
  Message& operator<<(std::ostream& (*)(std::ostream&)) { return *this; }
  std::string GetString() const { return text_.str(); }

 private:
  std::ostringstream text_;
};

namespace internal {

bool Register(TestInfo test);

// Assignment binds looser than <<, and gives void for a `return` to pass on.
struct Event {
  void operator=(const Message& message) const;

  const char* kind;
  bool stops;
  const char* file;
  int line;
  const char* text;
};

template <typename T>
bool WithinFourUlps(T left, T right) {
  for (int i = 0; i < 4; ++i) left = std::nextafter(left, right);
  return left == right;
}

inline bool SameString(const char* left, const char* right) {
  return left && right ? std::strcmp(left, right) == 0 : left == right;
}

template <typename Action>
bool Throws(Action action) {
  try {
    action();
  } catch (...) {
    return true;
  }
  return false;
}

template <typename Expected, typename Action>
bool ThrowsA(Action action) {
  try {
    action();
  } catch (const Expected&) {
    return true;
  } catch (...) {
  }
  return false;
}

}  // namespace internal
}  // namespace testing

// clang-format off
#define OPKIT_TEST(suite, name, base)                                        \
  class suite##_##name##_Test : public base {                                \
    void TestBody() override;                                                \
    static const bool registered_;                                           \
  };                                                                         \
  const bool suite##_##name##_Test::registered_ =                            \
      ::testing::internal::Register(                                         \
          {#suite, #name,                                                    \
           []() -> ::testing::Test* { return new suite##_##name##_Test; },   \
           &SetUpTestSuite, &TearDownTestSuite});                            \
  void suite##_##name##_Test::TestBody()
#define TEST(suite, name) OPKIT_TEST(suite, name, ::testing::Test)
#define TEST_F(fixture, name) OPKIT_TEST(fixture, name, fixture)

#define OPKIT_EVENT(kind, stops, text) \
  ::testing::internal::Event{kind, stops, __FILE__, __LINE__, text} = ::testing::Message()
#define GTEST_SKIP() return OPKIT_EVENT("skip", true, "")
#define FAIL() return OPKIT_EVENT("assertion", true, "Failed")
#define ADD_FAILURE() OPKIT_EVENT("assertion", false, "Failed")
#define SUCCEED() ::testing::Message()
#define SCOPED_TRACE(message) static_cast<void>(message)

// The switch keeps a following `else` from binding to this `if`.
#define OPKIT_EXPECT(text, ...) \
  switch (0) default: if (__VA_ARGS__) {} else OPKIT_EVENT("assertion", false, "Expected " text)
#define OPKIT_ASSERT(text, ...) \
  switch (0) default: if (__VA_ARGS__) {} else return OPKIT_EVENT("assertion", true, "Expected " text)

#define OPKIT_BINARY(check, a, op, b) check(#a " " #op " " #b, (a) op (b))
#define OPKIT_ULPS(check, T, a, b) check(#a " == " #b, ::testing::internal::WithinFourUlps<T>(a, b))
#define OPKIT_THROWS(statement) ::testing::internal::Throws([&] { statement; })
#define OPKIT_THROWS_A(statement, type) ::testing::internal::ThrowsA<type>([&] { statement; })

#define EXPECT_TRUE(a) OPKIT_EXPECT(#a, a)
#define EXPECT_FALSE(a) OPKIT_EXPECT("not " #a, !(a))
#define EXPECT_EQ(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, ==, b)
#define EXPECT_NE(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, !=, b)
#define EXPECT_LT(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, <, b)
#define EXPECT_LE(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, <=, b)
#define EXPECT_GT(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, >, b)
#define EXPECT_GE(a, b) OPKIT_BINARY(OPKIT_EXPECT, a, >=, b)
#define EXPECT_FLOAT_EQ(a, b) OPKIT_ULPS(OPKIT_EXPECT, float, a, b)
#define EXPECT_DOUBLE_EQ(a, b) OPKIT_ULPS(OPKIT_EXPECT, double, a, b)
#define EXPECT_NEAR(a, b, by) OPKIT_EXPECT(#a " near " #b, std::fabs(1.0 * (a) - (b)) <= (by))
#define EXPECT_STREQ(a, b) OPKIT_EXPECT(#a " == " #b, ::testing::internal::SameString(a, b))
#define EXPECT_THROW(s, type) OPKIT_EXPECT(#type " from " #s, OPKIT_THROWS_A(s, type))
#define EXPECT_ANY_THROW(s) OPKIT_EXPECT("an exception from " #s, OPKIT_THROWS(s))
#define EXPECT_NO_THROW(s) OPKIT_EXPECT("no exception from " #s, !OPKIT_THROWS(s))
#define ASSERT_TRUE(a) OPKIT_ASSERT(#a, a)
#define ASSERT_FALSE(a) OPKIT_ASSERT("not " #a, !(a))
#define ASSERT_EQ(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, ==, b)
#define ASSERT_NE(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, !=, b)
#define ASSERT_LT(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, <, b)
#define ASSERT_LE(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, <=, b)
#define ASSERT_GT(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, >, b)
#define ASSERT_GE(a, b) OPKIT_BINARY(OPKIT_ASSERT, a, >=, b)
#define ASSERT_FLOAT_EQ(a, b) OPKIT_ULPS(OPKIT_ASSERT, float, a, b)
#define ASSERT_DOUBLE_EQ(a, b) OPKIT_ULPS(OPKIT_ASSERT, double, a, b)
#define ASSERT_NEAR(a, b, by) OPKIT_ASSERT(#a " near " #b, std::fabs(1.0 * (a) - (b)) <= (by))
#define ASSERT_STREQ(a, b) OPKIT_ASSERT(#a " == " #b, ::testing::internal::SameString(a, b))
#define ASSERT_THROW(s, type) OPKIT_ASSERT(#type " from " #s, OPKIT_THROWS_A(s, type))
#define ASSERT_ANY_THROW(s) OPKIT_ASSERT("an exception from " #s, OPKIT_THROWS(s))
#define ASSERT_NO_THROW(s) OPKIT_ASSERT("no exception from " #s, !OPKIT_THROWS(s))
// clang-format on
