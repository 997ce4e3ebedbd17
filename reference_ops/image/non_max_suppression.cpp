#include "reference_ops/image/non_max_suppression.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/base/memory.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/bounds/open_order.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {

struct Suppression::Box {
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

  // Intersection over union.
  double overlap(const Box& other) const {
    const double height = std::min(high[0], other.high[0]) - std::max(low[0], other.low[0]);
    const double width = std::min(high[1], other.high[1]) - std::max(low[1], other.low[1]);
    if (!(std::min(height, width) > 0)) return 0;
    return height * width / (area() + other.area() - height * width);
  }
};

namespace {

// Exporters write these as lists of one value, and so does the official data; an empty one is omitted.
template <class T>
T scalar_or(const Node& node, int i, T fallback) {
  if (!node.has_input(i) || node.input(i).size() == 0) return fallback;
  require(node.input(i).size() == 1, "input ", i, " must be a scalar, not of shape ", node.input(i).shape());
  return element<T>(rounded(node.input(i)));
}

void non_max_suppression(Node& node) {
  const Suppression suppression(node);
  Suppression::Selection selection = suppression.select();
  const int order = selection.met_tie
                        ? node.reading(kAnyOrder, "boxes with equal scores are taken in the order of their indices")
                        : 0;
  if (order != 0) selection = suppression.select(open_order(order, element_count(suppression.score_shape())));
  node.output(make_vector(selection.rows).reshaped({std::ssize(selection.rows) / 3, 3}));
}

const Family kNonMaxSuppression("detection", [](Registry& registry) {
  registry.add("NonMaxSuppression", 10, non_max_suppression);
  registry.declare({"NonMaxSuppression"}, {.step = true, .shapes = {2}});
});

}  // namespace

Suppression::Suppression(const Node& node)
    : corners_(widen<double>(rounded(node.input(0)))),
      scores_(widen<double>(rounded(node.input(1)))),
      centred_(integer_between(node, "center_point_box", 0, 1) == 1),
      most_(scalar_or<int64_t>(node, 2, 0)),
      overlap_limit_(scalar_or(node, 3, 0.0)),
      least_score_(scalar_or<double>(node, 4, -INFINITY)) {
  require(scores_.rank() == 3 && corners_.shape() == Shape{scores_.dim(0), scores_.dim(2), 4}, "boxes of shape ",
          corners_.shape(), " do not fit scores of shape ", scores_.shape());
  require(overlap_limit_ >= 0 && overlap_limit_ <= 1, "'iou_threshold' is ", overlap_limit_, ", not between 0 and 1");
  if (scores_.size() == 0 || most_ <= 0) return;

  const auto note_if = [&](bool holds, std::string_view message) {
    if (holds) node.unspecified(message);
    has_odd_values_ |= holds;
  };
  bool has_negative_size = false;
  for (int64_t i = 0; centred_ && i < corners_.size(); i += 4)
    has_negative_size |= corners_[i + 2] < 0 || corners_[i + 3] < 0;
  note_if(has_negative_size, "a negative width or height counts as its magnitude");
  note_if(!std::ranges::all_of(corners_, [](double x) { return std::isfinite(x); }),
          "a box that is not finite overlaps no other");
  note_if(std::ranges::any_of(scores_, [](double x) { return std::isnan(x); }), "a box whose score is NaN is removed");
  if (std::isfinite(least_score_) && std::ranges::count(scores_, least_score_) > 0 &&
      node.reading(
          2, "a box whose score equals the threshold is kept, as the specification says; runtimes remove it") == 1) {
    least_score_ = std::nextafter(least_score_, INFINITY);
  }
}

// Its rows are only the boxes that one class keeps, the best first.
Suppression::Selection Suppression::select_class(std::span<const Box> boxes, int64_t first_score,
                                                 const Ints& precedence, double overlap_shift) const {
  const std::span<const double> scores = scores_.span(first_score, std::ssize(boxes));
  // The comparison is a step, so the quotient is rounded as the model's float32 would round it.
  const auto suppresses = [&](int64_t a, int64_t b) {
    const double shared = boxes[a].overlap(boxes[b]);
    return shared > 0 && static_cast<float>(shared + overlap_shift) > overlap_limit_;
  };
  // A heap, since most candidates are never reached. Negation puts the first of equals on top.
  std::vector<std::tuple<double, int64_t, int64_t>> candidates;
  for (int64_t i = 0; most_ > 0 && i < std::ssize(scores); ++i) {
    if (scores[i] >= least_score_)
      candidates.emplace_back(scores[i], precedence.empty() ? 0 : -precedence[first_score + i], -i);
  }
  std::ranges::make_heap(candidates);
  Selection selection;
  Ints& kept = selection.rows;
  TimeChecker time;
  while (!candidates.empty() && std::ssize(kept) < most_) {
    time.after(std::ssize(kept));
    std::ranges::pop_heap(candidates);
    const int64_t box = -std::get<2>(candidates.back());
    candidates.pop_back();
    const auto suppressor = std::ranges::find_if(kept, [&](int64_t other) { return suppresses(other, box); });
    if (suppressor != kept.end()) {
      selection.ties_overlap |= scores[*suppressor] == scores[box];
      continue;
    }
    kept.push_back(box);
    selection.met_tie |= !candidates.empty() && std::get<0>(candidates.front()) == scores[box];
  }
  return selection;
}

Suppression::Selection Suppression::select(const Ints& precedence, double overlap_shift) const {
  if (scores_.size() == 0) return {};
  check_memory(scores_.size(), 2 * sizeof(Box));
  std::vector<Box> boxes;
  for (int64_t i = 0; i < corners_.size(); i += 4) boxes.emplace_back(&corners_[i], centred_);
  const int64_t classes = scores_.dim(1);
  const int64_t count = scores_.dim(2);
  std::vector<Selection> of_class(scores_.dim(0) * classes);
  parallel_for(std::ssize(of_class), 16 * count, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      of_class[i] =
          select_class(std::span(boxes).subspan(i / classes * count, count), i * count, precedence, overlap_shift);
    }
  });

  Selection all;
  for (int64_t i = 0; i < std::ssize(of_class); ++i) {
    for (const int64_t box : of_class[i].rows) all.rows.insert(all.rows.end(), {i / classes, i % classes, box});
    all.met_tie |= of_class[i].met_tie;
    all.ties_overlap |= of_class[i].ties_overlap;
  }
  return all;
}

}  // namespace assay
