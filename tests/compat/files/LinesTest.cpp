// Lines that follow the convention, and lines that do not.
#include <iostream>
#include <stdexcept>

#include "line.h"

void Refuse() {
  throw std::runtime_error(kPaddle ? "Paddle's words\non two lines"
                                   : "torch's");
}

TEST(Lines, Value) {
  OPEN("Value") << "2 2 1 2 1.0 " << (kPaddle ? "2.5" : "2.0") << " \n";
}
TEST(Lines, Size) {
  OPEN("Size") << (kPaddle ? "2 2 1 2" : "2 2 2 1") << " 7 8\n";
}
TEST(Lines, Shorter) { OPEN("Shorter") << (kPaddle ? "1\n" : "1 2\n"); }
TEST(Lines, Spacing) { OPEN("Spacing") << (kPaddle ? "1 2\n" : "1  2\n"); }
TEST(Lines, Order) {
  OPEN("Order") << (kPaddle ? "0\nA 1\nB 2\n" : "0\nB 2\nA 1\n");
}
TEST(Lines, Extra) { OPEN("Extra") << (kPaddle ? "1\nOnlyPaddle 1\n" : "1\n"); }
TEST(Lines, Caught) {
  OPEN("Caught");
  try {
    if (kPaddle) Refuse();
    file << "0 1 5\n";
  } catch (const std::exception&) {
    file << "exception "
         << "\n";
  }
}
TEST(Lines, Quoted) {
  OPEN("Quoted");
  try {
    Refuse();
  } catch (const std::exception& error) {
    file << "exception: " << error.what();
  }
  file << "\n";
}
TEST(Lines, QuotedLater) {
  OPEN("QuotedLater");
  std::string said;
  try {
    Refuse();
  } catch (const std::exception& error) {
    said = error.what();
  }
  file << "exception: " << said << "\n";
}
TEST(Lines, AfterAQuote) {
  OPEN("AfterAQuote");
  try {
    Refuse();
  } catch (const std::exception& error) {
    file << "exception: " << error.what();
  }
  file << " " << kPaddle << "\n";
}
TEST(Lines, Bytes) {
  OPEN("Bytes") << std::string("\0\x1b", 2) << (kPaddle ? "\xff\n" : "\xfe\n");
}
TEST(Lines, Markup) { OPEN("<b>标签\x01") << (kPaddle ? "<script>\n" : "&\n"); }
TEST(Lines, Unlabelled) { OPEN("1") << "2 3"; }
TEST(Lines, Prints) {
  std::cout << "Prints " << kPaddle << std::endl;
  OPEN("Prints") << "1\n";
}
TEST(Lines, Silent) {}
