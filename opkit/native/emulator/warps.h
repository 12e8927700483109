// The lanes of a warp meet in shuffles and votes.
#pragma once

#include "threads.h"

namespace opkit::emulator {

// Lets go of one group of lanes that wait together, and gives whether there was
// one. To be called when none of the warp's lanes is ready.
bool MeetInWarp(Thread* warp, int lanes);

}  // namespace opkit::emulator
