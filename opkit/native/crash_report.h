// Writes where a worker died, for run/host/crash.py to turn into source lines.
// Paddle's own handler prints function names only.
#pragma once

namespace opkit {

// Takes over the process's handlers for fatal signals.
void ReportCrashes();

// Writes the library that holds an instruction, and its offset there.
void ReportFrame(const char* instruction);

}  // namespace opkit
