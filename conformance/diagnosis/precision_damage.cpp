#include "conformance/diagnosis/precision_damage.h"

#include <queue>
#include <unordered_set>

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/value_errors.h"
#include "interpreter/common/status.h"
#include "reference_ops/bounds/derive.h"
#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

using DamageCause = PrecisionDamage::Cause;
using Positions = std::set<int>;

// A value this close to the largest of its type is likely to overflow on other inputs.
constexpr double kHeadroom = 4;
// The search for harmful roundings may take this many runs of a model, or more of a small one.
constexpr int64_t kFewestRuns = 48;
constexpr int64_t kMostRuns = 1000;
constexpr int64_t kBytesOfAllRuns = int64_t{1} << 30;

// For each element: the reciprocal of a huge norm is tiny beside its neighbours, yet must not become zero.
constexpr Tolerance kRightAgain{.rtol = 0.05, .atol = 1e-7};

// A healthy deep model's error is some ten times smaller.
double harmful_error(ElementType type) { return type == ElementType::kFloat16 ? 0.05 : 0.2; }

// In double precision, a conversion to a 16-bit type is the one node that still rounds.
void run_wide(Node& node, const Kernel& kernel) {
  kernel(node);
  if (!traits_of(node.spec()).converts || !node.wants_output(0) || !is_narrow(node.result(0))) return;
  if (!is_numeric_tensor(node.value(0))) return;
  node.output(0, stored_as(node.input(0), ElementType::kFloat64).declared_as(node.result(0).element_type()));
}

// Unrounded, but infinite wherever its declared type would be.
Value with_overflow(const Tensor& x) {
  const auto overflow = [type = x.type()](double value) {
    return std::fabs(value) > info(type).largest ? round_to(type, value) : value;
  };
  return map<double, double>(Tensor(x.type(), ElementType::kFloat64, x.shape()), overflow, x);
}

// Follows each overflow beside a run in double precision, until its infinities are gone or have become NaN. It is
// harmless if the values are right again by then, as they are after a masked softmax.
class OverflowTracker {
 public:
  explicit OverflowTracker(const BatchedRun& run) : run_(run) {}

  void follow(int position, const Node& wide, const Kernel& kernel) {
    const onnx::NodeProto& proto = run_.node(position);
    Positions causes;
    std::vector<Value> inputs;
    for (int i = 0; i < proto.input_size(); ++i) {
      const auto found = overflowed_.find(proto.input(i));
      inputs.push_back(found != overflowed_.end() ? found->second.value : wide.has_input(i) ? wide.value(i) : Value());
      if (found != overflowed_.end()) causes.insert(found->second.causes.begin(), found->second.causes.end());
    }
    for (const std::string& name : proto.input()) {
      if (overflowed_.contains(name) && run_.facts(name)->readers.back() == position) overflowed_.erase(name);
    }
    if (causes.empty()) return look_at_results(position, wide, wide, {});
    const auto again =
        guarded([&] { return std::make_unique<LoneNode>(wide.spec(), kernel, inputs, wanted_outputs(wide)); });
    if (again.ok()) return look_at_results(position, wide, (*again)->node(), causes);
    harmful_.merge(causes);
  }

  const Positions& harmful() const { return harmful_; }

 private:
  struct Overflowed {
    Value value;
    Positions causes;
  };

  void look_at_results(int position, const Node& wide, const Node& overflowed, const Positions& inherited) {
    for (int i = 0; i < wide.output_count(); ++i) {
      if (!wide.wants_output(i) || !is_numeric_tensor(wide.result(i))) continue;
      const bool may_overflow = is_narrow(wide.result(i));
      if (inherited.empty() && !may_overflow) continue;
      const Extremes range = extremes_of(wide.result(i));
      const double largest = may_overflow ? info(wide.result(i).element_type()).largest : HUGE_VAL;
      if (inherited.empty() && range.largest <= largest) continue;
      Positions causes = inherited;
      if (range.largest > largest / kHeadroom) causes.insert(position);
      const Value value = may_overflow ? with_overflow(overflowed.result(i).tensor()) : overflowed.result(i);
      const Extremes left = extremes_of(value);
      const std::string& name = run_.node(position).output(i);
      if (left.has_infinity && !left.has_nan && !run_.facts(name)->is_output) {
        overflowed_[name] = {value, std::move(causes)};
      } else if (compare(rounded(value), rounded(wide.result(i)), kRightAgain)) {
        harmful_.merge(causes);
      }
    }
  }

  const BatchedRun& run_;
  std::map<std::string, Overflowed> overflowed_;
  Positions harmful_;
};

class DamageSearch {
 public:
  DamageSearch(const BatchedRun& run, std::vector<int> narrow) : run_(run), narrow_(std::move(narrow)) {
    OverflowTracker tracker(run);
    std::unordered_map<const NodeSpec*, int> positions;
    for (const int position : run.order()) positions[run.spec(position)] = position;
    exact_ = outputs([&](Node& node, const Kernel& kernel) {
      run_wide(node, kernel);
      if (positions.contains(&node.spec())) tracker.follow(positions[&node.spec()], node, kernel);
    });
    overflowing_ = tracker.harmful();
  }

  std::optional<PrecisionDamage> search(ElementType type, const std::vector<Value>& backends) {
    PrecisionDamage damage{type, error_of(run_.outputs())};
    if (damage.error <= harmful_error(type)) return std::nullopt;
    damage.is_escaped = !backends.empty() && error_of(backends) <= harmful_error(type);
    std::erase_if(narrow_, [&](int position) { return overflowing_.contains(position); });
    const Positions imprecise = find_imprecise(harmful_error(type) / 2);
    std::erase_if(narrow_, [&](int position) { return imprecise.contains(position); });
    damage.remaining_error = error_rounding(narrow_);

    std::map<int, DamageCause> causes;
    for (const int position : overflowing_) causes[position] = DamageCause::kRange;
    for (const int position : imprecise) causes[position] = DamageCause::kRounding;
    Positions listed;
    for (const auto& [position, cause] : causes) {
      listed.insert(position);
      // A converter narrows a value again on its way to a node that is not listed.
      for (const std::string& name : run_.outputs_of({position})) {
        std::ranges::copy_if(run_.facts(name)->readers, std::inserter(listed, listed.end()), [&](int reader) {
          return run_.spec(reader) == nullptr || !traits_of(*run_.spec(reader)).shape_only.has(0);
        });
      }
    }
    for (const int position : run_.in_order(listed))
      damage.culprits.push_back(
          {position, causes.contains(position) ? causes[position] : DamageCause::kReadsWideValue});
    return damage;
  }

 private:
  std::vector<Value> outputs(const decltype(RunOptions::intercept)& intercept) const {
    const RunOptions options{.precision = Precision::kDouble, .round_outputs = false, .intercept = intercept};
    return value_or_throw(run_.model().run(run_.runnable().feeds, options)).outputs;
  }

  double error_of(const std::vector<Value>& values) const {
    double error = 0;
    for (size_t i = 0; i < values.size(); ++i) error = std::max(error, relative_noise(values[i], exact_[i]));
    return error;
  }

  // If only these nodes round their results.
  double error_rounding(std::span<const int> positions) const {
    std::unordered_set<const NodeSpec*> rounding;
    for (const int position : positions) rounding.insert(run_.spec(position));
    const absl::StatusOr<std::vector<Value>> values = guarded([&] {
      return outputs([&](Node& node, const Kernel& kernel) {
        run_wide(node, kernel);
        for (int i = 0; i < node.output_count() && rounding.contains(&node.spec()); ++i) {
          if (node.wants_output(i)) node.output(i, rounded(node.result(i)));
        }
      });
    });
    if (absl::IsResourceExhausted(values.status())) throw_if_error(values.status());
    return values.ok() ? error_of(*values) : 1;
  }

  // Halves the stretch of nodes whose rounding does the most harm, until it is one node or the runs are used up.
  Positions find_imprecise(double target) const {
    int64_t bytes = 1;
    for (const std::string& name : run_.outputs_of(run_.order())) bytes += run_.facts(name)->bytes;
    int64_t runs_left = std::clamp(kBytesOfAllRuns / bytes, kFewestRuns, kMostRuns);
    double remaining = error_rounding(narrow_);
    std::priority_queue<std::tuple<double, size_t, size_t>> stretches;
    stretches.emplace(remaining, 0, narrow_.size());
    Positions kept;
    while (remaining > target && !stretches.empty()) {
      const auto [error, begin, end] = stretches.top();
      stretches.pop();
      if (end - begin > 1 && runs_left > 0) {
        const size_t middle = (begin + end) / 2;
        for (const auto& [from, to] : {std::pair(begin, middle), std::pair(middle, end)})
          stretches.emplace(error_rounding(std::span(narrow_).subspan(from, to - from)), from, to);
        runs_left -= 2;
        continue;
      }
      kept.insert(narrow_.begin() + begin, narrow_.begin() + end);
      std::vector<int> rest = narrow_;
      std::erase_if(rest, [&](int position) { return kept.contains(position); });
      remaining = error_rounding(rest);
    }
    return kept;
  }

  const BatchedRun& run_;
  std::vector<int> narrow_;  // the nodes that have a 16-bit result
  std::vector<Value> exact_;
  Positions overflowing_;
};

}  // namespace

std::optional<PrecisionDamage> find_precision_damage(const BatchedRun& run, const std::vector<Value>& outputs) {
  std::vector<int> narrow;
  ElementType coarsest = ElementType::kFloat16;
  for (const std::string& name : run.outputs_of(run.order())) {
    const BatchedRun::ValueFacts& facts = *run.facts(name);
    const ElementType type = facts.type.element_type;
    if (run.spec(facts.producer) == nullptr || !is_floating(type) || info(type).bits != 16) continue;
    if (narrow.empty() || narrow.back() != facts.producer) narrow.push_back(facts.producer);
    if (type != ElementType::kFloat16) coarsest = type;
  }
  if (narrow.empty()) return std::nullopt;
  // A model that makes no sense in double precision has nothing to be compared with.
  const auto damage = guarded([&] { return DamageSearch(run, narrow).search(coarsest, outputs); });
  if (absl::IsResourceExhausted(damage.status())) throw_if_error(damage.status());
  return damage.ok() ? *damage : std::nullopt;
}

}  // namespace assay
