// Finds the line of an op from which an exception came.
//
// When Paddle throws, as for Alloc of a null gradient, its message names a line
// of Paddle. The user needs the line of the op that made the call.
#pragma once

#include <functional>

#include "faults.h"

namespace opkit {

// Runs `action`. An exception passes on, and the stack of its throw is kept.
void NotingThrowSite(const std::function<void()>& action);

// Gives the stack that was kept, which is empty if the last action threw none.
const Frames& LastThrowSite();

}  // namespace opkit
