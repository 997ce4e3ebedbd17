#include <algorithm>
#include <cmath>

#include "reference_ops/attention/mask.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

using enum ElementType;
using Row = std::span<double>;

constexpr int kScoresOutput = 3;
// The function body works out the square root of the scale in float32, whatever the operands' type.
constexpr double kScaleError = 4 * 0x1p-24;

Tensor squared(const Tensor& x) {
  return map<double, double>(Tensor(kFloat64, x.shape()), [](double value) { return value * value; }, x);
}

// The same attention on the magnitudes of its operands.
DotProductAttention on_magnitudes(ErrorBudget& budget, DotProductAttention products) {
  const auto replace = [&](Heads& heads, int input, int past_input) {
    const Heads fresh(rounding_magnitudes(budget, input), heads.heads);
    heads.tensor = budget.node().has_input(past_input)
                       ? concatenate({rounding_magnitudes(budget, past_input), fresh.unpacked()}, 2)
                       : fresh.tensor;
  };
  products.queries.tensor = rounding_magnitudes(budget, 0);
  replace(products.keys, 1, kPastKeyInput);
  replace(products.values, 2, kPastValueInput);
  products.scale = std::fabs(products.scale);
  return products;
}

// Replaces the errors of some scores with how far each of their probabilities may move: the furthest up where its own
// score is at its highest and all others at their lowest, and the reverse.
void through_softmax(std::span<const double> scores, std::span<const double> probabilities, Row errors) {
  std::vector<double> high(scores.size()), low(scores.size());
  for (size_t j = 0; j < scores.size(); ++j) {
    high[j] = scores[j] + errors[j];
    low[j] = scores[j] - errors[j];
  }
  const double most = log_sum_exp(high), least = log_sum_exp(low);
  for (size_t j = 0; j < scores.size(); ++j) {
    high[j] = std::min(high[j] - least, 0.0);
    low[j] -= most;
  }
  math::exp(high.data(), high.data(), std::ssize(high));
  math::exp(low.data(), low.data(), std::ssize(low));
  for (size_t j = 0; j < scores.size(); ++j)
    errors[j] = std::max(high[j] - probabilities[j], probabilities[j] - low[j]);
}

// Follows the function body, which stores the scaled operands, the scores and the probabilities in the operands' type.
class AttentionErrors {
 public:
  explicit AttentionErrors(ErrorBudget& budget)
      : node_(budget.node()),
        products_(node_),
        sizes_(on_magnitudes(budget, products_)),
        squares_(sizes_),
        mask_(node_, products_.score_shape()),
        type_(products_.queries.tensor.type()),
        unit_(budget.unit()),
        sum_unit_(budget.sum_unit()),
        stored_(rounding_unit(type_)),
        softmax_(products_.softmax_type == kUndefined ? type_ : products_.softmax_type) {
    squares_.values.tensor = squared(sizes_.values.tensor);
    budget.uncertainty(kMaskInput);
  }

  int64_t key_count() const { return products_.keys.length; }

  // Of Y and of the scores that the node shows. Typical errors add up like a random walk.
  std::pair<Tensor, Tensor> errors(bool typical) const {
    Tensor shown = Tensor::zeros(kFloat64, node_.wants_output(kScoresOutput) ? products_.score_shape() : Shape{0});
    Heads moved(Tensor(kFloat64, products_.queries.allocate_like(node_, products_.values.size).tensor.shape()),
                products_.queries.heads);
    Heads summed(Tensor::like(moved.tensor, moved.tensor.shape()), moved.heads);
    const auto visit = [&](const QueryBlock& block) {
      const KeyRange keys = shown.size() > 0 ? KeyRange{0, products_.keys.length} : mask_.real_keys(block.entry);
      Array<double> scores(Shape{block.rows, keys.size()}), errors(scores.shape());
      products_.score(block, keys, scores, 0);
      sizes_.score(block, keys, errors, 0);
      for (int64_t i = 0; i < block.rows; ++i) {
        follow_row({block.entry, block.head, block.first + i, 1}, scores.span(i * keys.size(), keys.size()),
                   errors.span(i * keys.size(), keys.size()), typical, shown);
      }
      for (double& error : errors) error *= typical ? error : 1;
      const KeyRange real = mask_.real_keys(block.entry);
      (typical ? squares_ : sizes_).mix(block, real, Matrix::row_major(errors, 0, keys.size()), moved);
      sizes_.mix(block, real, Matrix::row_major(scores, 0, keys.size()), summed);
    };
    if (moved.tensor.size() > 0 || shown.size() > 0) products_.for_each_block(visit);
    const auto total = [typical, of_sum = sum_error(products_.keys.length, typical), limit = info(type_).largest,
                        stored = rounding_unit(products_.values.tensor.type())](double shift, double size) {
      return size > limit ? INFINITY : (typical ? std::sqrt(shift) : shift) + (of_sum + stored) * size;
    };
    return {map<double, double, double>(Tensor::like(moved.tensor, moved.tensor.shape()), total, moved.tensor,
                                        summed.tensor),
            shown};
  }

 private:
  double sum_error(int64_t terms, bool typical) const {
    const auto steps = static_cast<double>(terms + 2);
    return sum_unit_ * (typical ? std::sqrt(steps) : steps);
  }

  // Takes one query's scaled products and the sums of their terms' magnitudes; leaves probabilities and their errors.
  void follow_row(const QueryBlock& query, Row scores, Row errors, bool typical, Tensor& shown) const {
    int64_t stages_left = node_.integer_or("qk_matmul_output_mode", 0);
    const auto end_stage = [&] {
      if (stages_left-- == 0 && shown.size() > 0) write(errors, shown, products_.score_offset(query));
    };
    const auto depth = static_cast<double>(std::max<int64_t>(products_.queries.size, 1));
    const double of_terms = sum_error(products_.queries.size, typical) + 4 * stored_ / (typical ? std::sqrt(depth) : 1);
    // Equal terms make a sum's roundings lean one way.
    const double of_score = 3 * stored_ + kScaleError + (typical ? unit_ * depth / 4 : 0);
    for (size_t j = 0; j < scores.size(); ++j) {
      // The product may be formed before it is scaled.
      const bool overflows = !(errors[j] <= info(type_).largest * std::min(1.0, sizes_.scale));
      errors[j] = overflows ? INFINITY : of_terms * errors[j] + of_score * std::fabs(scores[j]);
    }
    end_stage();
    products_.cap(scores);
    for (size_t j = 0; j < scores.size() && products_.softcap != 0; ++j) {
      errors[j] += (8 * unit_ + 4 * stored_) * std::fabs(scores[j]) + 4 * unit_ * std::fabs(products_.softcap);
    }
    end_stage();
    const bool sound = std::isfinite(sum(errors));
    const bool sees_any = mask_.apply(query, {0, std::ssize(scores)}, scores);
    const double coarsest = std::max(stored_, rounding_unit(softmax_));
    for (size_t j = 0; j < scores.size(); ++j) {
      if (std::isfinite(scores[j])) errors[j] += 2 * coarsest * std::fabs(scores[j]);
    }
    end_stage();

    const double top = maximum(scores);
    const bool overflows = std::fabs(top) > std::min(info(type_).largest, info(softmax_).largest) / 2;
    if (sees_any && sound && !overflows) {
      for (size_t j = 0; j < scores.size(); ++j)
        errors[j] += std::isfinite(scores[j]) ? coarsest * (top - scores[j]) : 0;
      const std::vector<double> masked(scores.begin(), scores.end());
      softmax_lane(scores, scores);
      through_softmax(masked, scores, errors);
      const double relative = sum_error(std::ssize(scores), typical) + 8 * unit_ + (typical ? 2 : 5) * coarsest;
      const double underflow = std::max(ulp(type_, 0), ulp(softmax_, 0));
      for (size_t j = 0; j < scores.size(); ++j) errors[j] += scores[j] > 0 ? relative * scores[j] + underflow : 0;
    } else {
      std::ranges::fill(scores, 0);
      std::ranges::fill(errors, sees_any ? INFINITY : 0);
    }
    end_stage();
  }

  const Node& node_;
  DotProductAttention products_, sizes_, squares_;
  AttentionMask mask_;
  ElementType type_;
  double unit_, sum_unit_, stored_;
  ElementType softmax_;
};

void attention(ErrorBudget& budget) {
  const AttentionErrors model(budget);
  const auto [worst, worst_scores] = model.errors(false);
  const auto [typical, typical_scores] = model.errors(true);
  budget.allow(0, worst, typical);
  // Equal terms make roundings lean one way, in the sum of the exponentials and in that of the values.
  const auto lean = [share = budget.unit() * model.key_count() / 2](double y) {
    return std::isfinite(y) ? share * y : 0;
  };
  budget.allow(0, make_scalar(kFloat64, 0.0),
               map<double, double>(Tensor(kFloat64, worst.shape()), lean, budget.exact()));
  budget.allow(kScoresOutput, worst_scores, typical_scores);
}

const BoundRules kAttention([](BoundRules& rules) {
  rules.add({"Attention", "ai.onnx.preview.FlexAttention"}, attention);
});

}  // namespace
}  // namespace assay
