#pragma once

#include <map>

#include "interpreter/model.h"
#include "reference_ops/base/random.h"
#include "reference_ops/core/traits.h"

// For cases that run one model on several data sets.
namespace assay {

// A tensor of another shape, whose elements are picked from this one's at random.
Tensor resampled(const Tensor& tensor, const Shape& shape, Random& random);

// Whether an operator that computes gives an empty result though no input is empty, as a window does that is longer
// than its input. The formulas allow it, but backends refuse it, and no model means it.
bool vanishes(const Traits& traits, const Feeds& inputs, const std::vector<Value>& outputs);

// The names of symbolic dimensions, by their sizes in each data set.
using Symbols = std::map<Ints, std::string>;

// The type that admits a value in every data set. Sizes that differ are unknown, or are named if `symbols` is given.
// Tensors must have one rank.
ValueType common_type(const std::vector<Value>& sets, Symbols* symbols = nullptr);

}  // namespace assay
