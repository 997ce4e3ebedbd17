#pragma once

#include "conformance/goldens/golden.h"

namespace assay {

// How a backend would fare that computes nothing, and gives zeros of the right shapes.
struct ZerosTrial {
  bool are_wrong = false;
  Judgement judgement;
};

ZerosTrial try_zeros(const Golden& golden);

}  // namespace assay
