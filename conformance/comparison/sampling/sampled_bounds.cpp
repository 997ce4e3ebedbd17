#include "conformance/comparison/sampling/sampled_bounds.h"

#include <algorithm>
#include <cmath>

#include "conformance/comparison/sampling/perturbations.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/function_ref.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// The chances that an honest backend whose errors are just as estimated fails a model: by one element, and by the mean
// square of a tensor. They go through Chernoff's bound, which overstates them some ten times.
constexpr double kElementChance = 1e-5;
constexpr double kMeanSquareChance = 1e-3;
// How many times the estimate an honest backend's errors may be. The estimate is for the least accurate of the usual
// methods, but an error that is the same for equal values is up to 1.3 times its share of the noise.
constexpr double kElementMargin = 2;
constexpr double kMeanSquareMargin = 1.25;
// Two values at a step may fall the same way in a backend, and never did in our runs. Below 2, so that an integer that
// may be off by one may not be off by two.
constexpr double kReachMargin = 1.9;

constexpr int kMostRuns = 24;
// A bound is coarse if it exceeds this share of its value.
constexpr double kCoarseShare = 0.5;
// More runs give lower limits. Large models get as few as will do.
int run_count(int64_t elements) { return elements <= 1 << 20 ? kMostRuns : elements <= 1 << 23 ? 12 : 8; }

// How many runs a model can afford in the search for what its steps reach. A node costs as much as some elements do.
int most_reaching_runs(const Survey& survey) {
  return static_cast<int>(std::min<int64_t>(1024, (1 << 23) / (1 + survey.elements + 128 * survey.steps)));
}

// What the runs showed of one tensor of an output.
struct Part {
  explicit Part(const Tensor& centre)
      : exact(centre), smooth(centre), flipped(centre), reach(centre), open(centre), rounded(centre) {}

  Tensor exact;
  Spread smooth, flipped, reach, open, rounded;
};

struct Output {
  explicit Output(Value value) : centre(std::move(value)) {
    for (const Tensor& tensor : parts_of(centre)) parts.emplace_back(tensor);
  }

  // False if the value has another shape.
  bool add(const Value& value, Spread Part::* spread) {
    if (!same_structure(value, centre)) return false;
    const std::vector<Tensor> tensors = parts_of(value);
    bool fits = true;
    for (size_t i = 0; i < parts.size(); ++i) fits &= (parts[i].*spread).add(tensors[i]);
    return fits;
  }

  Value centre;
  std::vector<Part> parts;
  bool shape_may_differ = false;
  bool is_open = false;
};

bool admits(const Allowance& allowance, const Spread& spread) {
  if (allowance.kind == Allowance::Kind::kExact) return !spread.has_moved();
  for (int64_t i = 0; i < allowance.worst.size(); ++i) {
    if (spread.largest(i) > allowance.worst[i]) return false;
  }
  return true;
}

class Sampler {
 public:
  Sampler(const Survey& survey, PerturbedRuns& runs)
      : runs_(runs), count_(run_count(survey.elements)), most_reaching_runs_(most_reaching_runs(survey)) {
    for (Value& value : at_place("in double precision", [&] { return runs.run_centre(); }))
      outputs_.emplace_back(std::move(value));
    for (const Output& output : outputs_) {
      for (const Part& part : output.parts) elements_ += part.exact.size();
      tensors_ += std::ssize(output.parts);
    }
  }

  std::vector<BoundedOutput> bounds(const std::vector<Value>& rounded) {
    sample(Round::kSmooth, count_, &Part::smooth);
    has_flips_ = runs_.any_site(&Site::may_flip);
    if (has_flips_) sample_steps(Round::kFlips, count_, &Part::flipped);
    if (count_ < kMostRuns && has_coarse_output(kCoarseShare)) {
      sample(Round::kSmooth, kMostRuns - count_, &Part::smooth, count_);
      if (has_flips_) sample(Round::kFlips, kMostRuns - count_, &Part::flipped, count_);
    }
    if (has_flips_ || runs_.any_site(&Site::may_bend)) sample_reach();
    const bool has_open_order = std::ranges::count(runs_.points(), kAnyOrder, &Readings::value_type::second) > 0;
    if (has_open_order || runs_.any_site(&Site::has_open_elements)) sample(Round::kOpen, kOpenTrials, &Part::open);
    for (size_t i = 0; i < rounded.size(); ++i) outputs_[i].is_open |= !outputs_[i].add(rounded[i], &Part::rounded);

    has_open_shape_ = runs_.any_site(&Site::has_open_shape);
    std::vector<BoundedOutput> bounds;
    bounds.reserve(outputs_.size());
    for (const Output& output : outputs_) bounds.push_back(bound_of(output));
    return bounds;
  }

  // The runs that are left out count as if they had not moved, and the errors as independent. Both narrow the bounds.
  std::vector<BoundedOutput> narrow_bounds(const std::vector<Value>& rounded) {
    // Among many elements, some move very little in a few runs.
    const int made = count_ * (elements_ > 1 << 14 ? 4 : 3) / 8;
    sample(Round::kSmooth, made, &Part::smooth);
    is_cut_short_ = true;
    if (runs_.any_site(&Site::may_flip)) return {};
    std::vector<BoundedOutput> bounds;
    bounds.reserve(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      for (int run = made; run < count_; ++run) outputs_[i].add(outputs_[i].centre, &Part::smooth);
      if (i < rounded.size()) outputs_[i].add(rounded[i], &Part::rounded);
      bounds.push_back(bound_of(outputs_[i]));
    }
    // The full bounds may then come from more runs, and so be narrower than these.
    if (count_ < kMostRuns && has_coarse_output(kCoarseShare / 4)) return {};
    return bounds;
  }

 private:
  // Says whether every run ended, with the centre's shapes.
  bool sample(Round round, int count, Spread Part::* spread, int first = 0) {
    bool all_fit = true;
    for (int run = first; run < first + count; ++run) {
      const std::optional<std::vector<Value>> values = runs_.run({round, run, spare_sizes_});
      all_fit &= values.has_value();
      for (size_t i = 0; values && i < outputs_.size(); ++i) {
        if (outputs_[i].add((*values)[i], spread)) continue;
        all_fit = false;
        (round == Round::kOpen ? outputs_[i].is_open : outputs_[i].shape_may_differ) = true;
      }
    }
    return all_fit;
  }

  // If pushes break the model or change a shape, they may have met a size that was worked out in floating point.
  void sample_steps(Round round, int count, Spread Part::* spread) {
    std::vector<bool> differed;
    differed.reserve(outputs_.size());
    for (const Output& output : outputs_) differed.push_back(output.shape_may_differ);
    if (sample(round, count, spread) || std::exchange(spare_sizes_, true)) return;
    for (size_t i = 0; i < outputs_.size(); ++i) {
      outputs_[i].shape_may_differ = differed[i];
      for (Part& part : outputs_[i].parts) part.*spread = Spread(part.exact);
    }
    sample(round, count, spread);
  }

  // Whether most elements of some output may be off by `share` of their value, as if quantized. With few runs, the
  // limit for one element is mostly doubt about its deviation: some 100 times it after 8 runs, and 25 after 24.
  bool has_coarse_output(double share) const {
    const auto is_coarse = [&](const Part& part) {
      const Allowance allowance = bound_of(part).allowance;
      if (allowance.kind != Allowance::Kind::kBounded || !is_numeric(part.smooth.centre().type())) return false;
      const Array<const double> centre = widen<double>(part.smooth.centre());
      int64_t majority = 0;
      for (int64_t i = 0; i < centre.size(); ++i) {
        if (centre[i] != 0 && allowance.worst[i] < HUGE_VAL)
          majority += allowance.worst[i] > share * std::fabs(centre[i]) ? 1 : -1;
      }
      return majority > 0;
    };
    return std::ranges::any_of(outputs_,
                               [&](const Output& output) { return std::ranges::any_of(output.parts, is_coarse); });
  }

  // Of many values that nearly tie, each wins in few runs. So if the first runs reach beyond the bounds so far, as many
  // again are made; and if those too find more, all that the model can afford.
  void sample_reach() {
    const int count = count_ / 2;
    const auto first_runs = [&] { sample_steps(Round::kReach, count, &Part::reach); };
    if (!has_flips_ || 2 * count > most_reaching_runs_) return first_runs();
    if (reaches_further(first_runs) && reaches_further([&] { sample(Round::kReach, count, &Part::reach, count); }))
      sample(Round::kReach, most_reaching_runs_ - 2 * count, &Part::reach, 2 * count);
  }

  bool reaches_further(FunctionRef<void()> make_runs) {
    std::vector<std::pair<const Part*, Allowance>> before;
    for (const Output& output : outputs_) {
      for (const Part& part : output.parts) before.emplace_back(&part, bound_of(part).allowance);
    }
    make_runs();
    return !std::ranges::all_of(before, [](const auto& part) { return admits(part.second, part.first->reach); });
  }

  BoundedOutput bound_of(const Output& output) const {
    if (output.is_open) return {output.centre, {Allowance::Kind::kAnything}};
    BoundedOutput whole{output.centre};
    for (const Part& part : output.parts) whole.parts.push_back(bound_of(part));
    if (output.centre.kind() == ValueKind::kTensor) whole = BoundedOutput(whole.parts[0]);
    // Other values of the same shape cannot show what an open shape reaches.
    const bool follows_open_shape = has_open_shape_ && std::ranges::any_of(output.parts, [](const Part& part) {
                                      return part.open.has_moved() || part.exact.size() == 0;
                                    });
    whole.allowance.shape_may_differ = output.shape_may_differ || follows_open_shape;
    return whole;
  }

  BoundedOutput bound_of(const Part& part) const {
    const Tensor& centre = part.smooth.centre();
    BoundedOutput bound{part.exact, {}, centre.type() == ElementType::kFloat64 ? 0x1p-1022 : 0x1p-126};
    const std::array spreads = {&part.smooth, &part.flipped, &part.reach, &part.open, &part.rounded};
    // Too few runs kept its shape to say anything.
    const bool is_unknown = part.smooth.runs() < 2 || (has_flips_ && part.flipped.runs() < 2);
    if (!is_unknown && std::ranges::none_of(spreads, &Spread::has_moved)) return bound;
    if (is_unknown) return {part.exact, {Allowance::Kind::kAnything}};

    const Spread& usual = has_flips_ ? part.flipped : part.smooth;
    const int runs = std::min(usual.runs(), part.smooth.runs());
    const double of_element = kElementMargin * deviation_ratio_limit(1, runs, kElementChance / elements_);
    const double freedom = is_cut_short_ ? static_cast<double>(centre.size()) : usual.degrees_of_freedom();
    // Dividing by an estimated deviation raises the mean square.
    const double of_mean_square = kMeanSquareMargin * std::sqrt(runs / std::max(runs - 2.0, 0.5)) *
                                  deviation_ratio_limit(freedom, freedom * runs, kMeanSquareChance / tensors_);
    const Array<double> worst(centre.shape());
    const Array<double> typical(centre.shape());
    parallel_for(centre.size(), 32, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const double smooth = part.smooth.deviation(i);
        const double deviation = std::max(smooth, usual.deviation(i));
        const double reach = std::max(usual.largest(i), part.reach.largest(i));
        worst[i] = std::max(of_element * (usual.is_two_valued(i) ? smooth : deviation), kReachMargin * reach);
        // Another order of the same terms moves a result by no more than rounding does.
        if (part.open.largest(i) > worst[i] / 4) worst[i] = HUGE_VAL;
        // Rounding that keeps to one side, as in a loop that adds a constant, shows only in the rounded run.
        worst[i] = std::max(worst[i], kReachMargin * part.rounded.largest(i));
        const double usual_limit = std::max(of_mean_square * deviation, kMeanSquareMargin * part.rounded.largest(i));
        typical[i] = worst[i] < HUGE_VAL ? usual_limit : HUGE_VAL;
      }
    });
    bound.allowance = {.kind = Allowance::Kind::kBounded, .worst = worst, .typical = typical, .sampled = true};
    return bound;
  }

  PerturbedRuns& runs_;
  int count_;
  int most_reaching_runs_;
  std::vector<Output> outputs_;
  double elements_ = 1;
  double tensors_ = 0;
  bool has_flips_ = false;
  bool has_open_shape_ = false;
  bool spare_sizes_ = false;
  bool is_cut_short_ = false;
};

}  // namespace

std::vector<BoundedOutput> sample_bounds(const Survey& survey, PerturbedRuns& runs, const std::vector<Value>& rounded) {
  return Sampler(survey, runs).bounds(rounded);
}

std::vector<BoundedOutput> sample_narrow_bounds(const Survey& survey, PerturbedRuns& runs) {
  return Sampler(survey, runs).narrow_bounds(survey.result.outputs);
}

}  // namespace assay
