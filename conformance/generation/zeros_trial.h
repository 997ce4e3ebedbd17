#pragma once

#include "conformance/goldens/golden.h"

namespace assay {

// The verdict on a backend that only returns zeros of the right shapes.
struct ZerosTrial {
  bool are_wrong = false;
  Judgement judgement;
};

ZerosTrial try_zeros(const Golden& golden);

}  // namespace assay
