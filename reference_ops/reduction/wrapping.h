#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Notes it if an exact integer result has wrapped, which shows in its distance from the same formula in double.
void note_if_wrapped(const Node& node, const Tensor& result, const Tensor& in_double);

}  // namespace assay
