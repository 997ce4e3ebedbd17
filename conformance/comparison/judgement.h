#pragma once

#include "conformance/comparison/bounded.h"
#include "conformance/comparison/model_bounds.h"

namespace assay {

// The one verdict on a backend's outputs, which every command and Python share.
struct Judgement {
  // With neither a mismatch nor a demand, the outputs are unjudged.
  bool is_pass() const { return !mismatch && share.judged() > 0; }

  std::optional<Mismatch> mismatch;
  Demand share;
  double worst_ratio = 0;  // the largest error over its bound

  // Of a mismatch: the closest reading, the output, and each element's error over its bound.
  size_t reading = 0;
  size_t output = 0;
  std::optional<Array<double>> excess;
};

// An output that the bounds lack is not judged. `names` are the outputs', for the message; without them it names none.
Judgement judge_outputs(const std::vector<Value>& got, const ModelBounds& bounds, const std::vector<ValueInfo>& names);

// What an overflow has left of a reading's outputs, where another reading keeps their values. Zeros and NaN are also
// what a backend gives that computes nothing, so only the signs of the zeros can earn a pass.
enum class Overflowed { kNotWholly, kToSignedZeros, kToBlank };
Overflowed overflowed_outputs(const ModelBounds& bounds, const Reading& reading);

// Whether a model's bounds are so wide that zeros would pass in place of its values. They can then fail a backend, but
// none can earn a pass.
bool accepts_zeros(const ModelBounds& bounds, const Reading& reading);

// How much of the outputs our reading demands.
Demand demand_of(const ModelBounds& bounds);
// The same for a format that has a tolerance for each element, and cannot test a distribution.
Demand demand_on_elements(const ModelBounds& bounds);

// A case is judged by what it stores: the reading that these outputs fit comes first, and if they fit none, they
// become the centre of ours.
ModelBounds centred_on(const std::vector<Value>& stored, ModelBounds bounds);

}  // namespace assay
