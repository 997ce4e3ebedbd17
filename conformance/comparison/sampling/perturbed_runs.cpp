#include "conformance/comparison/sampling/perturbed_runs.h"

#include <algorithm>
#include <cmath>

#include "interpreter/common/status.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/base/random.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// A sum's worst order is admitted in full in a graph of up to the first of these numbers of nodes, and not at all from
// the second on. A deep model's activations are not so ordered, and it would add up into a bound that is far too wide.
constexpr double kShortGraph = 16;
constexpr double kDeepGraph = 40;
// For an operator that has neither a rule nor a body, in rounding units of the result's largest magnitude.
constexpr double kUnitsWithoutRule = 4;

// Its results come from the nodes of its body. An operator with a rule, such as FlexAttention, computes by itself too.
bool has_body(const NodeSpec& spec) {
  if (spec.version != 0 && BoundRules::find(qualified_name(spec.domain, spec.op)) != nullptr) return false;
  return spec.version == 0 || std::ranges::any_of(spec.attributes, [](const auto& attribute) {
           return std::holds_alternative<std::shared_ptr<const Subgraph>>(attribute.second);
         });
}

Allowance allowance_without_rule(const Value& result, ElementType accumulator) {
  if (result.kind() != ValueKind::kTensor || !is_floating(result.element_type())) return {};
  const ElementType type = result.element_type();
  double largest = 0;
  for (const double x : widen<double>(result.tensor()))
    largest = std::isfinite(x) ? std::max(largest, std::fabs(x)) : largest;
  const Array<double> deviation(result.tensor().shape());
  const double unit =
      std::max(std::min(rounding_unit(type), rounding_unit(accumulator)), rounding_unit(type) / kUnitsWithoutRule);
  std::ranges::fill(deviation, kUnitsWithoutRule * unit * largest);
  return {Allowance::Kind::kBounded, deviation};
}

bool reads_unrounded_16_bits(const Node& node) {
  for (int i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i) || node.value(i).kind() != ValueKind::kTensor) continue;
    const Tensor& x = node.input(i);
    if (is_floating(x.type()) && info(x.type()).bits == 16 && x.storage() != x.type()) return true;
  }
  return false;
}

std::string overflow_point(const NodeSpec& spec, ElementType type) {
  return text("a ", type, " result of ", spec.op, " overflows, unless a backend keeps it in a wider type");
}

}  // namespace

PerturbedRuns::PerturbedRuns(const Survey& survey, const BoundSettings& settings, const std::set<std::string>& computed)
    : survey_(survey), settings_(settings) {
  for (const auto& [name, value] : survey.feeds) {
    if (value.kind() != ValueKind::kTensor || !is_floating(value.element_type())) continue;
    const bool hides_precision = info(value.element_type()).bits == 16 && computed.contains(name);
    Noise noise(value.tensor(), std::nullopt, hides_precision ? Noise::Rounding::kAlways : Noise::Rounding::kNever,
                false);
    if (!noise.is_silent() && info(value.element_type()).bits >= 16) feed_noise_.emplace(name, std::move(noise));
  }
}

RunOptions PerturbedRuns::options() const {
  RunOptions options{.precision = Precision::kDouble, .round_outputs = false};
  options.reading = [this](const NodeSpec&, std::string_view point, int) {
    return reading_of(settings_.readings, point);
  };
  return options;
}

absl::StatusOr<std::vector<Value>> PerturbedRuns::run_watching_draws(const Feeds& feeds, RunOptions options) const {
  std::vector<Value> inputs;
  if (!survey_.draws.empty()) {
    options.observer = [&](int position, const Node& node) {
      if (std::ranges::count(survey_.draws, position, &Survey::Draw::position) == 0) return;
      for (int i = 0; i < node.input_count(); ++i)
        inputs.push_back(node.has_input(i) && !traits_of(node.spec()).shape_only.has(i) ? node.value(i) : Value());
    };
  }
  absl::StatusOr<RunResult> result = survey_.model.run(feeds, options);
  if (!result.ok()) return result.status();
  result->outputs.insert(result->outputs.end(), inputs.begin(), inputs.end());
  return std::move(result->outputs);
}

bool PerturbedRuns::narrows(const Node& node) const {
  const Readings& chosen = settings_.readings;
  if (chosen.empty() || !node.wants_output(0)) return true;
  const auto own = chosen.find(overflow_point(node.spec(), node.result(0).element_type()));
  return (own != chosen.end() ? own->second : 0) == reading_of(chosen, kEveryOverflow);
}

std::vector<Value> PerturbedRuns::run_plainly() const {
  RunOptions plain = options();
  plain.intercept = [this](Node& node, const Kernel& kernel) {
    kernel(node);
    if (only_moves(node.spec()) || has_body(node.spec())) return;
    undo_conversion(node);
    keep_operands_wide(node, kernel, settings_.readings);
    if (narrows(node)) narrow_results(node);
  };
  return value_or_throw(survey_.model.run(survey_.feeds, plain)).outputs;
}

std::vector<Value> PerturbedRuns::run_centre() {
  RunOptions centre = options();
  centre.intercept = [this](Node& node, const Kernel& kernel) { record(node, kernel); };
  centre.reading = [this](const NodeSpec&, std::string_view point, int count) {
    points_.emplace(point, count);
    return reading_of(settings_.readings, point);
  };
  return value_or_throw(run_watching_draws(survey_.feeds, centre));
}

void PerturbedRuns::record(Node& node, const Kernel& kernel) {
  if (node.output_count() == 0) return kernel(node);
  const NodeSpec& spec = node.spec();
  const bool is_noted = survey_.noted.contains(spec.label);
  // One reader of a 16-bit value may see it rounded, and another not. In a deep graph that drowns in the other errors.
  const bool rounds_again =
      survey_.computing_steps < kDeepGraph && reads_unrounded_16_bits(node) && has_bound_rule(spec);
  if (!is_noted && !rounds_again && (only_moves(spec) || has_body(spec))) return kernel(node);

  std::vector<Allowance> allowances(node.output_count());
  if (has_bound_rule(spec)) {
    const double worst_order =
        std::clamp((kDeepGraph - survey_.computing_steps) / (kDeepGraph - kShortGraph), 0.0, 1.0);
    NodeBounds bounds = estimate_noise(spec, inputs_of(node), wanted_outputs(node), settings_, worst_order);
    points_.merge(bounds.points);
    for (int i = 0; i < node.output_count(); ++i) {
      node.output(i, std::move(bounds.outputs[i].exact));
      allowances[i] = std::move(bounds.outputs[i].allowance);
    }
    undo_conversion(node);
    keep_operands_wide(node, kernel, settings_.readings);
    variances_.add_noise(node, worst_order, allowances[0]);
  } else {
    kernel(node);
    for (int i = 0; i < node.output_count(); ++i) {
      if (!node.wants_output(i)) continue;
      allowances[i] = is_noted ? Allowance{Allowance::Kind::kAnything}
                               : allowance_without_rule(node.result(i), settings_.accumulator);
    }
  }

  const Site::Facts facts{sites_.size(), is_noted,      survey_.buried.contains(&spec),
                          narrows(node), has_narrowed_, rounds_again};
  Site& site = sites_.emplace_back(node, allowances, facts);
  visits_[&spec].sites.push_back(&site);
  const std::optional<ElementType> type = site.overflowing_type();
  if (!type) return;
  const std::string point = overflow_point(spec, *type);
  points_.emplace(kEveryOverflow, 2);
  if (points_.emplace(point, 2).second) overflows_.push_back({NoteKind::kUnspecified, spec.label, point});
  if (facts.narrows) narrow_results(node);
  has_narrowed_ |= facts.narrows;
}

std::optional<std::vector<Value>> PerturbedRuns::run(const Perturbation& how) {
  for (auto& [spec, visits] : visits_) visits.next = 0;
  Feeds feeds = survey_.feeds;
  for (const auto& [name, noise] : feed_noise_) {
    const uint64_t seed = Random(static_cast<int>(how.round) << 8 ^ how.run, name).bits();
    if (how.round != Round::kOpen) feeds[name] = noise.added_to(feeds[name].tensor(), seed, true, false);
  }
  RunOptions perturbed = options();
  // A perturbed condition may never end its loop.
  int64_t steps_left = 8 * survey_.steps + 10'000;
  perturbed.intercept = [&](Node& node, const Kernel& kernel) {
    require(--steps_left > 0, "the perturbed run is too long");
    const auto found = visits_.find(&node.spec());
    // Only a run that has taken another path comes to a node more often than the centre did.
    if (found == visits_.end() || found->second.next == found->second.sites.size()) return kernel(node);
    const Kernel wide = [&](Node& same) {
      kernel(same);
      keep_operands_wide(same, kernel, settings_.readings);
    };
    found->second.sites[found->second.next++]->run(node, wide, settings_.readings, how);
  };
  if (how.round == Round::kOpen) {
    perturbed.reading = [&](const NodeSpec&, std::string_view point, int count) {
      return count == kAnyOrder ? how.run + 1 : reading_of(settings_.readings, point);
    };
  }
  absl::StatusOr<std::vector<Value>> result = run_watching_draws(feeds, perturbed);
  if (result.ok()) return *std::move(result);
  // Bounds must not depend on the time or memory that there was, but an open value may ask for any amount.
  check_time();
  if (absl::IsResourceExhausted(result.status()) && how.round != Round::kOpen) throw_if_error(result.status());
  return std::nullopt;
}

bool PerturbedRuns::any_site(bool (Site::*holds)() const) const { return std::ranges::any_of(sites_, holds); }

}  // namespace assay
