// Writes where a worker died, for opkit/run/crash.py to turn into source lines.
// Paddle's own handler prints function names only.
#pragma once

namespace opkit {

using BufferNamer = const char* (*)(const void* data);

// Takes over the process's handlers for fatal signals.
void ReportCrashes(BufferNamer namer);

}  // namespace opkit
