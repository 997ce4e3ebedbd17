#include "reference_ops/image/non_max_suppression.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

struct Box {
  double low[2], high[2];

  Box(const double* values, bool centred) {
    for (const int i : {0, 1}) {
      const double a = centred ? values[i] - values[i + 2] / 2 : values[i];
      const double b = centred ? values[i] + values[i + 2] / 2 : values[i + 2];
      low[i] = std::isfinite(a - b) ? std::min(a, b) : INFINITY;
      high[i] = std::isfinite(a - b) ? std::max(a, b) : -INFINITY;
    }
  }

  double area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// Intersection over union.
double overlap(const Box& a, const Box& b) {
  const double height = std::min(a.high[0], b.high[0]) - std::max(a.low[0], b.low[0]);
  const double width = std::min(a.high[1], b.high[1]) - std::max(a.low[1], b.low[1]);
  if (!(std::min(height, width) > 0)) return 0;
  return height * width / (a.area() + b.area() - height * width);
}

// Exporters write these as lists of one value, and so does the official data; an empty one is omitted.
template <class T>
T scalar_or(const Node& node, int i, T fallback) {
  if (!node.has_input(i) || node.input(i).size() == 0) return fallback;
  require(node.input(i).size() == 1, "input ", i, " must be a scalar, not of shape ", node.input(i).shape());
  return element<T>(rounded(node.input(i)));
}

class Selector {
 public:
  Selector(const Node& node, double overlap_shift)
      : most_(scalar_or<int64_t>(node, 2, 0)),
        overlap_limit_(scalar_or(node, 3, 0.0)),
        least_score_(scalar_or<double>(node, 4, -INFINITY)),
        overlap_shift_(overlap_shift) {
    require(overlap_limit_ >= 0 && overlap_limit_ <= 1, "'iou_threshold' is ", overlap_limit_, ", not between 0 and 1");
  }

  // The boxes that one class keeps, the best first.
  Ints select(std::span<const Box> boxes, std::span<const double> scores) {
    // A heap, since most candidates are never reached. Negated indices put the first of equals on top.
    std::vector<std::pair<double, int64_t>> candidates;
    for (int64_t i = 0; most_ > 0 && i < std::ssize(scores); ++i) {
      if (scores[i] >= least_score_) candidates.emplace_back(scores[i], -i);
      if (std::isnan(scores[i])) met_nan_ = true;
    }
    std::ranges::make_heap(candidates);
    Ints kept;
    TimeChecker time;
    while (!candidates.empty() && std::ssize(kept) < most_) {
      time.after(std::ssize(kept));
      std::ranges::pop_heap(candidates);
      const auto [score, negated] = candidates.back();
      candidates.pop_back();
      if (std::ranges::any_of(kept, [&](int64_t other) { return suppresses(boxes[other], boxes[-negated]); })) continue;
      kept.push_back(-negated);
      if (!candidates.empty() && candidates.front().first == score) met_tie_ = true;
      if (score == least_score_) met_threshold_ = true;
    }
    return kept;
  }

  void make_notes(const Node& node) const {
    if (met_nan_) node.unspecified("a box whose score is NaN is removed");
    if (met_tie_) node.unspecified("of boxes with equal scores, the first is taken first");
    if (met_threshold_) node.unspecified("a score equal to the threshold stays, as the text says; runtimes remove it");
  }

 private:
  // The comparison is a step, so the quotient is rounded as the model's float32 would round it.
  bool suppresses(const Box& a, const Box& b) const {
    const double shared = overlap(a, b);
    return shared > 0 && static_cast<float>(shared + overlap_shift_) > overlap_limit_;
  }

  int64_t most_;
  double overlap_limit_;
  double least_score_;
  double overlap_shift_;
  std::atomic<bool> met_nan_ = false;
  std::atomic<bool> met_tie_ = false;
  std::atomic<bool> met_threshold_ = false;
};

const Family kNonMaxSuppression("detection", [](Registry& registry) {
  registry.add("NonMaxSuppression", 10, [](Node& node) {
    const Ints selected = select_boxes(node);
    node.output(make_vector(selected).reshaped({std::ssize(selected) / 3, 3}));
  });
  registry.declare({"NonMaxSuppression"}, {.step = true, .shapes = {2}});
});

}  // namespace

Ints select_boxes(const Node& node, double overlap_shift) {
  const Array<const double> corners = widen<double>(rounded(node.input(0)));
  const Array<const double> scores = widen<double>(rounded(node.input(1)));
  require(scores.rank() == 3 && corners.shape() == Shape{scores.dim(0), scores.dim(2), 4}, "boxes of shape ",
          corners.shape(), " do not fit scores of shape ", scores.shape());
  const int64_t format = node.integer("center_point_box");
  require(format == 0 || format == 1, "attribute 'center_point_box' is ", format, ", not 0 or 1");
  Selector selector(node, overlap_shift);
  if (scores.size() == 0) return {};
  if (!std::ranges::all_of(corners, [](double value) { return std::isfinite(value); })) {
    node.unspecified("a box that is not finite overlaps no other");
  }

  check_memory(scores.size(), 2 * sizeof(Box));
  std::vector<Box> boxes;
  for (int64_t i = 0; i < corners.size(); i += 4) boxes.emplace_back(&corners[i], format == 1);
  for (int64_t i = 0; format == 1 && i < corners.size(); i += 4) {
    if (corners[i + 2] >= 0 && corners[i + 3] >= 0) continue;
    node.unspecified("a negative width or height counts as its magnitude");
    break;
  }
  const int64_t classes = scores.dim(1);
  const int64_t count = scores.dim(2);
  std::vector<Ints> kept(scores.dim(0) * classes);
  parallel_for(std::ssize(kept), 16 * count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      kept[i] = selector.select(std::span(boxes).subspan(i / classes * count, count), scores.span(i * count, count));
    }
  });
  selector.make_notes(node);

  Ints selected;
  for (int64_t i = 0; i < std::ssize(kept); ++i) {
    for (const int64_t box : kept[i]) selected.insert(selected.end(), {i / classes, i % classes, box});
  }
  return selected;
}

}  // namespace assay
