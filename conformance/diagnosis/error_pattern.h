#pragma once

#include <string>

#include "reference_ops/base/tensor.h"

namespace assay {

// Where the elements with an excess over 1 lie, in words: "only on the border", "only in channel 3".
std::string describe_pattern(const Array<double>& excess);

// The positions of the largest excesses over 1, the largest first.
Ints worst_elements(const Array<double>& excess, size_t most);

}  // namespace assay
