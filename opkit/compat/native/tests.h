// What main.cc asks of googletest or of its stand-in, and gives them in return.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

namespace opkit {

// Where the running test's lines go.
inline std::FILE* output = stdout;
inline bool starts_line = true;

// Each as Suite.Name, in the order in which they would run.
std::vector<std::string> ListTests();

void RunTest(const std::string& name);

// `kind` is "assertion", "exception", "caught" or "skip".
void Record(const char* kind, const char* file, int line, std::string message);

}  // namespace opkit
