// ONNX names no generator, so no single draw is demanded. What it does say is the range and the distribution.
#include <numbers>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/generators/draw_tests.h"
#include "reference_ops/generators/dropout.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

using namespace draw_tests;
using Fault = std::optional<std::string>;

// Probabilities are pooled by how many times each must be doubled to reach a half, up to this many.
constexpr int kOctaves = 12;

// Frees every element. Says whether there are any to check.
bool free_draws(ErrorBudget& budget) {
  for (int i = 0; i < budget.node().input_count(); ++i) budget.uncertainty(i);
  budget.covers_unspecified();
  for (int i = 0; i < budget.node().output_count(); ++i) budget.allow(i, bound_terms::real(bound_terms::kNoDemand));
  return !budget.estimates_noise() && budget.node().result(0).tensor().size() > 0;
}

// A check of the one output.
void demand_of_draws(ErrorBudget& budget, std::function<Fault(const Array<const double>&)> check) {
  budget.demand([check = std::move(check)](const std::vector<Value>& outputs) {
    return outputs[0].present() ? check(widen<double>(outputs[0].tensor())) : std::nullopt;
  });
}

// A generator may fill only the fraction of a number of this type, or of a float32, and so draw on a grid this wide.
double grid_of(ElementType type) { return std::max(ulp(type, 1), 0x1p-23); }

void demand_distribution(ErrorBudget& budget, const Distribution& distribution) {
  // Draws may overflow a narrow type.
  if (!(std::max(-distribution.least, distribution.greatest) <= info(budget.exact().type()).largest)) return;
  demand_of_draws(budget, [distribution](const Array<const double>& draws) {
    return fault_of_draws({draws.begin(), draws.end()}, distribution);
  });
}

// How far rounding, and the flushing of subnormals, may move a result whose intermediates are at most `size`.
double rounding_at(ElementType type, double size) { return grid_of(type) * size + std::max(ulp(type, 0), 0x1p-126); }

void random_uniform(ErrorBudget& budget) {
  if (!free_draws(budget)) return;
  const ElementType type = budget.exact().type();
  const double low = budget.node().real("low"), high = budget.node().real("high");
  const double moved = 2 * rounding_at(type, std::max({std::fabs(low), std::fabs(high), high - low}));
  const auto cumulative = [=](double x) { return x >= high ? 1 : x <= low ? 0 : (x - low) / (high - low); };
  // Rounding never takes low + u (high - low) below a `low` that the type holds.
  const double least = round_to(type, low) == low ? low : low - moved;
  demand_distribution(budget, {cumulative, least, high + moved, moved, grid_of(type), 1 / (high - low)});
}

void random_normal(ErrorBudget& budget) {
  if (!free_draws(budget)) return;
  const ElementType type = budget.exact().type();
  const double mean = budget.node().real("mean"), scale = std::fabs(budget.node().real("scale"));  // it may be -0
  // Any of n draws lies beyond z deviations with a probability of at most n exp(-z^2 / 2).
  const double reach = scale * std::sqrt(2 * math::log(budget.exact().size() / kFalseAlarm));
  const double moved = 2 * rounding_at(type, std::fabs(mean) + 2 * scale);
  const double widest = reach + 2 * rounding_at(type, std::fabs(mean) + reach);
  const auto cumulative = [=](double x) { return math::erfc((mean - x) / (scale * std::numbers::sqrt2)) / 2; };
  const double peak = std::numbers::inv_sqrtpi / (scale * std::numbers::sqrt2);
  demand_distribution(budget, {cumulative, mean - widest, mean + widest, moved, grid_of(type), peak});
}

int octave_of(double chance) { return chance > 0 ? std::clamp(-std::ilogb(chance) - 1, 0, kOctaves) : kOctaves; }

void bernoulli(ErrorBudget& budget) {
  if (!free_draws(budget)) return;
  const Array<const double> chances = widen<double>(rounded(budget.node().input(0)));
  const bool is_certain = !budget.uncertainty(0);
  const double slack = 2 * grid_of(chances.type()) + (is_certain ? 0 : maximum(budget.uncertainty(0)->span()));
  demand_of_draws(budget, [=](const Array<const double>& draws) -> Fault {
    // Elements are pooled by their probability: all that lie on one side of a half, and as far out or further.
    std::array<std::array<Tally, kOctaves + 1>, 2> pools;
    Tally all;
    for (int64_t i = 0; i < draws.size(); ++i) {
      const double chance = std::clamp(chances[i], 0.0, 1.0);
      if ((draws[i] != 0 && draws[i] != 1) || (is_certain && std::fabs(draws[i] - chance) == 1))
        return text("draw ", i, " is ", draws[i], ", where the probability of 1 is ", chance);
      all.add(chance, draws[i]);
      const int furthest = octave_of(std::min(chance, 1 - chance));
      for (int octave = 0; octave <= furthest; ++octave) pools[chance > 0.5 ? 1 : 0][octave].add(chance, draws[i]);
    }
    if (all.is_unlikely(slack, 1)) return text("the number of ones is ", all.summary());
    for (const auto& side : pools) {
      for (const Tally& pool : side) {
        if (!pool.is_unlikely(slack, 2 * side.size())) continue;
        return text("among elements of similar probability, the number of ones is ", pool.summary());
      }
    }
    return std::nullopt;
  });
}

// The check of Multinomial: each class in each row, each class in all rows together, and the unlikely classes.
struct ClassDraws {
  Array<const double> logits;
  double slack;

  Fault operator()(const Array<const double>& draws) const {
    const int64_t classes = logits.dim(1), samples = draws.dim(1);
    const auto tried = static_cast<double>(samples);
    std::vector<Tally> of_class(classes), of_unlikely(kOctaves + 1);
    std::vector<double> chances(classes), counts(classes);
    for (int64_t row = 0; row < logits.dim(0); ++row) {
      std::ranges::fill(counts, 0);
      for (const double draw : draws.span(row * samples, samples)) {
        if (draw < 0 || draw >= classes || logits[row * classes + static_cast<int64_t>(draw)] == -INFINITY)
          return text("row ", row, " draws ", std::llround(draw), ", which is not a class with a probability above 0");
        ++counts[static_cast<int64_t>(draw)];
      }
      softmax_lane(logits.span(row * classes, classes), chances);
      if (std::isnan(chances[0])) continue;  // an infinite logit defines no distribution
      std::array<Tally, kOctaves + 1> octaves;
      for (int64_t c = 0; c < classes; ++c) {
        const Tally cell{chances[c] * tried, counts[c], tried};
        if (cell.is_unlikely(slack, logits.size()))
          return text("in row ", row, ", the number of draws of class ", c, " is ", cell.summary());
        of_class[c].add(chances[c], counts[c], tried);
        octaves[octave_of(chances[c])].add(chances[c], counts[c]);
      }
      for (int octave = kOctaves; octave >= 0; --octave) {
        if (octave < kOctaves) octaves[octave].add(octaves[octave + 1].expected, octaves[octave + 1].met);
        of_unlikely[octave].add(octaves[octave].expected, octaves[octave].met, tried);
      }
    }
    for (int64_t c = 0; c < classes; ++c) {
      if (of_class[c].is_unlikely(slack, classes))
        return text("the number of draws of class ", c, " is ", of_class[c].summary());
    }
    for (const Tally& pool : of_unlikely) {
      if (pool.is_unlikely(slack, kOctaves + 1))
        return text("the number of draws of the less likely classes is ", pool.summary());
    }
    return std::nullopt;
  }
};

void multinomial(ErrorBudget& budget) {
  if (!free_draws(budget)) return;
  const Array<const double> logits = widen<double>(rounded(budget.node().input(0)));
  // Probabilities are worked out in the input's type and added up in float32. An uncertain logit counts only where
  // its class has a chance.
  double slack = 4 * grid_of(logits.type()) + 0x1p-23 * logits.dim(1);
  if (const auto& uncertainty = budget.uncertainty(0)) {
    double largest = 0;
    for (int64_t first = 0; first < logits.size(); first += logits.dim(1)) {
      const double top = maximum(logits.span(first, logits.dim(1)));
      for (int64_t i = first; i < first + logits.dim(1); ++i)
        largest = std::max(largest, logits[i] + 2 * (*uncertainty)[i] > top - 32 ? (*uncertainty)[i] : 0);
    }
    slack += 2 * largest;
  }
  demand_of_draws(budget, ClassDraws{logits, slack});
}

// The check of Dropout in training, from whichever of its outputs are shown.
struct Dropping {
  Array<const double> x;
  Array<const double> uncertainty;
  double ratio;
  ElementType ratio_type;

  bool is_scaled(double y, int64_t i) const {
    const double value = x[i];
    const ElementType type = x.type();
    const double exact = value / (1 - ratio);
    if (!std::isfinite(exact)) return std::isnan(exact) ? std::isnan(y) : y == exact;
    // The input, the ratio, the scale and the product may each be rounded to a 16-bit type.
    const double unit = std::clamp(std::max(rounding_unit(type), rounding_unit(ratio_type)), 0x1p-24, 0x1p-8);
    const double of_input = unit * (3 + 1 / (1 - ratio)) * std::fabs(value) + uncertainty[i] + 0x1p-126;
    const double error = of_input / (1 - ratio) + ulp(type, exact);
    return std::fabs(y - exact) <= error || (!std::isfinite(y) && std::fabs(exact) + error > info(type).largest) ||
           y == std::copysign(std::min(std::fabs(exact), info(type).largest), exact);
  }

  // An infinity or NaN may be multiplied by zero.
  static bool is_dropped(double y, double value) { return y == 0 || (std::isnan(y) && !std::isfinite(value)); }

  Fault operator()(const std::vector<Value>& outputs) const {
    const auto shown = [&](size_t i) {
      return i < outputs.size() && outputs[i].present() ? std::optional(widen<double>(outputs[i].tensor()))
                                                        : std::nullopt;
    };
    const std::optional y = shown(0), mask = shown(1);
    Tally kept;
    for (int64_t i = 0; i < x.size(); ++i) {
      const bool may_be_kept = (!y || is_scaled((*y)[i], i)) && (!mask || (*mask)[i] == 1);
      const bool may_be_dropped = (!y || is_dropped((*y)[i], x[i])) && (!mask || (*mask)[i] == 0);
      if (!may_be_kept && !may_be_dropped) {
        return text("the element at ", unravel(i, x.shape()), y ? text(" is ", (*y)[i]) : "",
                    mask ? text(" with a mask of ", (*mask)[i]) : "", "; it must be ", x[i] / (1 - ratio),
                    " if kept, or 0 if dropped");
      }
      // Whether an element counts must not depend on what was drawn for it.
      const bool tells = mask || (y && std::isfinite(x[i]) && !is_scaled(0, i));
      if (tells) kept.add(1 - ratio, may_be_kept ? 1 : 0);
    }
    // Generators for Dropout often compare a random byte with the ratio.
    if (!kept.is_unlikely(std::max(0x1p-8, std::min(grid_of(x.type()), 0x1p-7)), 1)) return std::nullopt;
    return text("the number of elements that are kept is ", kept.summary());
  }
};

void dropout(ErrorBudget& budget) {
  const double ratio = dropout_ratio(budget.node());
  if (ratio > 0) {
    const Node& node = budget.node();
    const ElementType ratio_type = node.has_input(1) ? node.input(1).type() : ElementType::kFloat32;
    if (!free_draws(budget)) return;
    budget.demand(Dropping{widen<double>(rounded(node.input(0))), widen<double>(bound_terms::uncertainty_of(budget, 0)),
                           ratio, ratio_type});
    return;
  }
  for (int i = 0; i < budget.node().input_count(); ++i) budget.uncertainty(i);
  // Before version 7 the mask is not filled outside training.
  if (budget.met_unspecified()) budget.allow(1, bound_terms::real(bound_terms::kNoDemand));
  budget.covers_unspecified();
}

const BoundRules kRandom([](BoundRules& rules) {
  rules.add({"RandomUniform", "RandomUniformLike"}, random_uniform);
  rules.add({"RandomNormal", "RandomNormalLike"}, random_normal);
  rules.add({"Bernoulli"}, bernoulli);
  rules.add({"Multinomial"}, multinomial);
  rules.add({"Dropout"}, dropout);
});

}  // namespace
}  // namespace assay
