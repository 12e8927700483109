// Every way in which a test can end, with sound tests between them.
#include <csignal>
#include <cstdlib>
#include <stdexcept>

#include "line.h"

void NeverDefined();

int Recurse(int depth) { return depth < 0 ? 0 : 1 + Recurse(depth + 1); }

TEST(Endings, First) { OPEN("First") << 1 << "\n"; }
TEST(Endings, Segfault) {
  OPEN("Segfault");
  if (kPaddle) *static_cast<volatile int*>(nullptr) = 1;  // segfault
  file << "1\n";
}
TEST(Endings, BothAbort) {
  OPEN("BothAbort");
  std::abort();
}
TEST(Endings, Hang) {
  OPEN("Hang");
  for (volatile bool waits = !kPaddle; waits;) continue;  // hang
  file << "1\n";
}
TEST(Endings, Exit) {
  OPEN("Exit");
  if (kPaddle) std::exit(0);
  file << "1\n";
}
TEST(Endings, NamelessSignal) {
  OPEN("NamelessSignal");
  if (kPaddle) std::raise(SIGRTMIN + 3);
  file << "1\n";
}
TEST(Endings, Overflow) {
  OPEN("Overflow") << (kPaddle ? Recurse(0) : 0) << "\n";
}
TEST(Endings, Flood) {
  OPEN("Flood");
  while (kPaddle) file << std::string(1 << 20, 'x');
  file << "1\n";
}
TEST(Endings, AfterItsLine) {
  OPEN("AfterItsLine") << "1\n";
  if (kPaddle) std::abort();
}
TEST(Endings, Uncaught) {
  OPEN("Uncaught");
  if (kPaddle) throw std::runtime_error("only here");
  file << "1\n";
}
TEST(Endings, ThrowsAnInt) {
  OPEN("ThrowsAnInt");
  if (!kPaddle) throw 3;
  file << "1\n";
}
TEST(Endings, BothUncaught) {
  OPEN("BothUncaught");
  throw std::runtime_error(kPaddle ? "one wording" : "another");
}
TEST(Endings, Assertion) {
  OPEN("Assertion") << "1\n";
  EXPECT_FALSE(kPaddle);  // assertion
}
TEST(Endings, Skips) { GTEST_SKIP() << "no GPU"; }
TEST(Endings, DISABLED_Off) { std::abort(); }
TEST(Endings, Unlinked) {
  OPEN("Unlinked");
  if (kPaddle) NeverDefined();
  file << "1\n";
}
TEST(Endings, Last) { OPEN("Last") << 2 << "\n"; }
