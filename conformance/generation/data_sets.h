#pragma once

#include <map>

#include "reference_ops/base/random.h"
#include "reference_ops/base/value.h"

// For cases that run one model on several data sets.
namespace assay {

// A tensor of another shape, whose elements are picked from this one's at random.
Tensor resampled(const Tensor& tensor, const Shape& shape, Random& random);

// The names of symbolic dimensions, by their sizes in each data set.
using Symbols = std::map<Ints, std::string>;

// The type that admits a value in every data set. Sizes that differ are unknown, or are named if `symbols` is given.
// Tensors must have one rank.
ValueType common_type(const std::vector<Value>& sets, Symbols* symbols = nullptr);

}  // namespace assay
