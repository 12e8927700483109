#pragma once

#include "paddle/extension.h"

// The work for one element, which both devices share.
template <typename T>
struct Penalise {
  HOSTDEVICE void operator()(int64_t i) const {
    if (i % vocabulary == last[i / vocabulary]) counts[i] += 1;
    const float lowered = static_cast<float>(logits[i]) - penalty * counts[i];
    logits[i] = static_cast<T>(lowered);
  }

  T* logits;
  int* counts;
  const int64_t* last;
  int64_t vocabulary;
  float penalty;
};

template <typename T>
void PenaliseOnGpu(const Penalise<T>& work, const paddle::Tensor& logits);
