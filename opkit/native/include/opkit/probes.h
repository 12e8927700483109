// The probes that opkit/source/probes.py puts into a copy of an op's source.
#pragma once

namespace opkit {

// The bits of a probe's byte in the file that opkit/check/tracing.py reads.
enum ProbeBit { kProbeCompiled = 1, kProbeReached = 2 };

bool MarkProbe(int number, ProbeBit bit);

// It is initialised as the library loads, and only if the probe is compiled. So
// code under a false #if, or in a template that is never used, does not count.
template <int kNumber>
inline const bool is_probe_compiled = MarkProbe(kNumber, kProbeCompiled);

template <int kNumber>
void Reach() {
  static_cast<void>(&is_probe_compiled<kNumber>);
  MarkProbe(kNumber, kProbeReached);
}

template <int kNumberOfFalse>
constexpr bool Branch(bool outcome) {
  if (!__builtin_is_constant_evaluated()) {
    outcome ? Reach<kNumberOfFalse + 1>() : Reach<kNumberOfFalse>();
  }
  return outcome;
}

}  // namespace opkit
