#include "conformance/reports/blamed_operators.h"

#include <algorithm>

namespace assay {

BlamedOperators::BlamedOperators(const std::vector<CaseResult>& cases) {
  for (const CaseResult& result : cases) {
    for (const std::string& op : result.facts.ops) {
      Tally& tally = tallies_[op];
      if (result.outcome == Outcome::kPass) {
        ++tally.passes;
        knows_passes_ = true;
        continue;
      }
      ++tally.failures[result.outcome];
      if (result.facts.ops.size() == 1 && !result.is_rounding_sized)
        tally.lone_failures.emplace(result.outcome, result.facts.types);
    }
  }
}

bool BlamedOperators::fails_alone(const std::string& op, const CaseResult& failure) const {
  const auto is_used = [&](const std::string& type) { return std::ranges::count(failure.facts.types, type) > 0; };
  return std::ranges::any_of(tallies_.at(op).lone_failures, [&](const auto& lone) {
    return lone.first == failure.outcome && std::ranges::all_of(lone.second, is_used);
  });
}

double BlamedOperators::failing_share(const std::string& op, Outcome outcome) const {
  const Tally& tally = tallies_.at(op);
  const auto failures = static_cast<double>(tally.failures.at(outcome));
  return failures / (failures + static_cast<double>(tally.passes));
}

std::vector<std::string> BlamedOperators::of(const CaseResult& failure) const {
  std::vector<std::string> ops = failure.facts.ops;
  // A hunt stores only failures, each already reduced to the operators that it needs.
  if (ops.size() <= 1 || !knows_passes_) return ops;
  const auto share = [&](const std::string& op) { return failing_share(op, failure.outcome); };
  const double most = share(std::ranges::max(ops, {}, share));
  std::erase_if(ops, [&](const std::string& op) { return 2 * share(op) < most; });
  const auto is_sound_alone = [&](const std::string& op) { return !fails_alone(op, failure); };
  if (std::ranges::all_of(ops, is_sound_alone)) return ops;
  std::erase_if(ops, is_sound_alone);
  return {std::ranges::max(ops, {}, share)};
}

}  // namespace assay
