// Beyond the kit's stand-in for googletest.
#include "line.h"

class Parameters : public testing::TestWithParam<int> {};

TEST_P(Parameters, Doubled) {
  OPEN("Doubled") << (kPaddle && GetParam() == 2 ? 5 : 2 * GetParam()) << "\n";
}
INSTANTIATE_TEST_SUITE_P(Small, Parameters, testing::Values(1, 2));
