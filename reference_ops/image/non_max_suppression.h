#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// What a NonMaxSuppression node asks for. It may outlive the node.
class Suppression {
 public:
  explicit Suppression(const Node& node);

  struct Selection {
    Ints rows;  // of (batch, class, box), one after another
    bool met_tie = false;
    bool ties_overlap = false;  // one box suppressed another of its score, so that their order may change the count
  };

  // Of equal scores, the one with the least `precedence` goes first; without it, the first box does.
  // `overlap_shift` is added to the intersection over union of any two boxes that meet, which shows whether the
  // selection hangs on rounding.
  Selection select(const Ints& precedence = {}, double overlap_shift = 0) const;

  const Shape& score_shape() const { return scores_.shape(); }
  // Whether a box or a score is of a kind that ONNX says nothing of.
  bool has_odd_values() const { return has_odd_values_; }

 private:
  struct Box;
  Selection select_class(std::span<const Box> boxes, int64_t first_score, const Ints& precedence,
                         double overlap_shift) const;

  Array<const double> corners_;
  Array<const double> scores_;
  bool centred_;
  int64_t most_;
  double overlap_limit_;
  double least_score_;
  bool has_odd_values_ = false;
};

}  // namespace assay
