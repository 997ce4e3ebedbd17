#pragma once

#include <span>

namespace assay {

class Node;
struct Lanes;

// Those of a Softmax, LogSoftmax or Hardmax node. Before opset 13 a lane holds all dimensions from `axis` on.
Lanes softmax_lanes(const Node& node);

// `x` and `y` have the same length, and may be the same. The result is all NaN where the greatest value is not finite,
// as in a row that is masked out entirely.
void softmax_lane(std::span<const double> x, std::span<double> y);
void log_softmax_lane(std::span<const double> x, std::span<double> y);

double log_sum_exp(std::span<const double> x);

}  // namespace assay
