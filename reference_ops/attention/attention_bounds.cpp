#include <algorithm>
#include <cmath>

#include "reference_ops/attention/mask.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copy.h"
#include "reference_ops/primitives/elementary.h"
#include "reference_ops/primitives/lanes.h"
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
    for (size_t j = 0; j < scores.size(); ++j) {
      // The product may be formed before it is scaled.
      const bool overflows = !(errors[j] <= info(type_).largest * std::min(1.0, sizes_.scale));
      errors[j] = overflows ? INFINITY : of_terms * errors[j] + (3 * stored_ + kScaleError) * std::fabs(scores[j]);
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
  budget.allow(kScoresOutput, worst_scores, typical_scores);
}

// Each of the two products may be rounded to the operands' type before they are added.
void rotary_embedding(ErrorBudget& budget) {
  const bool uncertain = budget.uncertainty(0) || budget.uncertainty(1) || budget.uncertainty(2);
  const Tensor x = rounding_magnitudes(budget, 0), cosines = rounding_magnitudes(budget, 1),
               sines = rounding_magnitudes(budget, 2);
  const Tensor negated = map<double, double>(Tensor(kFloat64, sines.shape()), std::negate(), sines);
  const Array<double> none(sines.shape());
  // Of the two signs of the sines, one makes an element's products add. With neither, only what is not rotated is left.
  const auto error = [unit = rounding_unit(x.type()) * (uncertain ? 3.01 : 1.01), limit = info(x.type()).largest](
                         double plus, double minus, double unrotated) {
    const double size = std::max(plus, minus);
    return unrotated > 0 ? 0 : size <= limit ? unit * size : INFINITY;
  };
  budget.allow(0, map<double, double, double, double>(Tensor(kFloat64, x.shape()), error,
                                                      budget.evaluate({{0, x}, {1, cosines}, {2, sines}}),
                                                      budget.evaluate({{0, x}, {1, cosines}, {2, negated}}),
                                                      budget.evaluate({{0, x}, {1, none}, {2, none}})));
}

// The recurrence on magnitudes bounds every term, and on squares gives the size of their random walk.
void linear_attention(ErrorBudget& budget) {
  enum Input { kQuery, kKey, kValue, kState, kDecay, kBeta };
  const Node& node = budget.node();
  const bool corrects = node.has_input(kBeta);
  const auto raised_to = [&](int power) {
    std::vector<std::pair<int, Tensor>> inputs;
    for (int i = kQuery; i <= kBeta; ++i) {
      if (!node.has_input(i)) continue;
      // With beta and the value both negative, the correction adds to the state as the value does.
      const double sign = corrects && (i == kValue || i == kBeta) ? -1 : 1;
      const auto raise = [=](double x) { return i == kDecay ? power * x : sign * (power == 2 ? x * x : std::fabs(x)); };
      inputs.emplace_back(i, map<double, double>(Tensor(kFloat64, node.input(i).shape()), raise, node.input(i)));
    }
    return inputs;
  };
  const Heads queries = read_heads(node, kQuery, "q_num_heads");
  const auto length = static_cast<double>(queries.length), depth = static_cast<double>(queries.size + 4);
  const double per_token = 3 + (node.has_input(kDecay) ? 9 : 0) + (corrects ? depth : 0);
  const double steps = length * per_token + depth, u = budget.sum_unit();
  for (int output = 0; output < 2; ++output) {
    if (!node.wants_output(output)) continue;
    const double scale = output == 1 ? 1 : node.real("scale") != 0 ? node.real("scale") : default_scale(queries);
    const Array<const double> sizes = budget.evaluate(raised_to(1), output);
    const auto worst = [=, limit = budget.overflow() * std::min(1.0, std::fabs(scale))](double size) {
      return std::fabs(size) <= limit ? u * steps * std::fabs(size) : INFINITY;
    };
    const auto typical = [=](double square, double exact) {
      return u * steps * (std::sqrt(square * scale) + std::fabs(exact)) / 2;
    };
    budget.allow(output, map<double, double>(Tensor(kFloat64, sizes.shape()), worst, sizes),
                 map<double, double, double>(Tensor(kFloat64, sizes.shape()), typical,
                                             budget.evaluate(raised_to(2), output), budget.exact(output)));
  }
}

const BoundRules kAttention([](BoundRules& rules) {
  rules.add({"Attention", "ai.onnx.preview.FlexAttention"}, attention);
  rules.add({"RotaryEmbedding"}, rotary_embedding);
  rules.add({"LinearAttention"}, linear_attention);
});

}  // namespace
}  // namespace assay
