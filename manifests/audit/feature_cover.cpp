#include "manifests/audit/feature_cover.h"

#include <algorithm>
#include <climits>
#include <queue>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace assay {
namespace {

// Pairs grow with the square, and say little about a whole network.
constexpr size_t kMostOperatorsPaired = 32;

// What a test may have in common with others. Each field is a number given by Vocabulary, or 0 for none.
struct Features {
  int op = 0;
  int second_op = 0;
  int type = 0;
  int opset = 0;

  auto operator<=>(const Features&) const = default;
  template <class H>
  friend H AbslHashValue(H state, const Features& f) {
    return H::combine(std::move(state), f.op, f.second_op, f.type, f.opset);
  }
  // Lower is the plainer explanation: fewer parts, and then an operator before a type before an opset.
  int complexity() const { return 10 * (op != 0) + 13 * (second_op != 0) + 11 * (type != 0) + 12 * (opset != 0); }
};

struct Signature {
  std::vector<int> ops;
  std::vector<int> types;
  int opset = 0;

  bool operator==(const Signature&) const = default;
  template <class H>
  friend H AbslHashValue(H state, const Signature& s) {
    return H::combine(std::move(state), s.ops, s.types, s.opset);
  }

  std::vector<Features> subsets() const {
    std::vector<Features> all;
    for (size_t o = 0; o <= ops.size(); ++o) {
      for (size_t t = 0; t <= types.size(); ++t) {
        const Features some{.op = o < ops.size() ? ops[o] : 0, .type = t < types.size() ? types[t] : 0};
        if (some != Features{}) all.push_back(some);
        if (opset != 0) all.push_back({.op = some.op, .type = some.type, .opset = opset});
      }
      for (size_t p = o + 1; p < ops.size() && ops.size() <= kMostOperatorsPaired; ++p) all.push_back({ops[o], ops[p]});
    }
    return all;
  }
};

// Numbers the names. All opsets below those that pass count as one, and so do all above.
class Vocabulary {
 public:
  explicit Vocabulary(const std::vector<TestRecord>& records) {
    for (const TestRecord& record : records) {
      if (!record.passed() || record.facts.opset <= 0) continue;
      passing_.first = std::min(passing_.first, record.facts.opset);
      passing_.last = std::max(passing_.last, record.facts.opset);
    }
  }

  Signature signature(const TestFacts& test) {
    const bool is_bucketed = test.opset > 0 && passing_.last > 0;
    int opset = std::max(test.opset, 0);
    if (is_bucketed && opset < passing_.first) opset = kOlder;
    if (is_bucketed && opset > passing_.last) opset = kNewer;
    return {numbers(test.ops), numbers(test.types), opset};
  }

  Rule rule(const Features& features) const {
    Rule rule;
    for (const int op : {features.op, features.second_op}) {
      if (op != 0) rule.ops.emplace_back(names_[op]);
    }
    std::ranges::sort(rule.ops);
    if (features.type != 0) rule.types.emplace_back(names_[features.type]);
    if (features.opset == kOlder) rule.opsets = {{1, passing_.first - 1}};
    if (features.opset == kNewer) rule.opsets = {{passing_.last + 1, INT_MAX}};
    if (features.opset > 0) rule.opsets = {{features.opset, features.opset}};
    return rule;
  }

 private:
  static constexpr int kOlder = -1;
  static constexpr int kNewer = -2;

  std::vector<int> numbers(const std::vector<std::string>& names) {
    std::vector<int> result;
    for (const std::string& name : names) {
      const auto [found, is_new] = numbers_.try_emplace(name, names_.size());
      if (is_new) names_.push_back(name);
      result.push_back(found->second);
    }
    std::ranges::sort(result);
    result.erase(std::unique(result.begin(), result.end()), result.end());
    return result;
  }

  OpsetRange passing_ = {INT_MAX, 0};
  std::vector<std::string_view> names_ = {""};
  absl::flat_hash_map<std::string_view, int> numbers_;
};

std::string title_of(const Rule& rule) {
  std::string title = absl::StrJoin(rule.ops, " and ");
  if (!rule.types.empty()) absl::StrAppend(&title, title.empty() ? "" : " with ", rule.types[0]);
  if (!rule.opsets.empty()) absl::StrAppend(&title, title.empty() ? "" : " at ", "opset ", to_string(rule.opsets[0]));
  return title;
}

// Covers the failures with sets of features that no passing test has, the one that explains the most first.
class FeatureCover {
 public:
  explicit FeatureCover(const std::vector<TestRecord>& records) : vocabulary_(records) {
    absl::flat_hash_map<Signature, size_t> numbers;
    for (size_t index = 0; index < records.size(); ++index) {
      const TestRecord& record = records[index];
      if (!record.passed() && !(record.failed() && record.cause.empty())) continue;
      const auto [found, is_new] = numbers.try_emplace(vocabulary_.signature(record.facts), kinds_.size());
      if (is_new) kinds_.push_back({found->first});
      Kind& kind = kinds_[found->second];
      record.passed() ? static_cast<void>(++kind.passes) : kind.failures.push_back(index);
    }
  }

  void add_causes(std::vector<Cause>& causes) {
    const Candidates candidates = find_candidates();
    std::priority_queue<std::tuple<size_t, int, Features>> queue;
    for (const auto& [features, kinds] : candidates)
      queue.emplace(open_failures(kinds), -features.complexity(), features);
    while (!queue.empty()) {
      const auto [promised, plainness, features] = queue.top();
      queue.pop();
      const std::vector<int>& kinds = candidates.at(features);
      const size_t count = open_failures(kinds);
      if (count == 0) continue;
      if (count < promised) {
        queue.emplace(count, plainness, features);
        continue;
      }
      for (const int number : kinds) {
        if (kinds_[number].explanations++ == 0) kinds_[number].cause = causes.size();
      }
      const Rule rule = vocabulary_.rule(features);
      causes.push_back({title_of(rule), Evidence::kFeatures, rule});
    }
    blame_operators(causes);
    for (const Kind& kind : kinds_) {
      if (kind.explanations == 0) continue;
      Cause& cause = causes[kind.cause];
      cause.tests.insert(cause.tests.end(), kind.failures.begin(), kind.failures.end());
      if (kind.explanations == 1) cause.unlocks += kind.failures.size();
    }
  }

 private:
  // The tests of one signature.
  struct Kind {
    Signature signature;
    size_t passes = 0;
    std::vector<size_t> failures;
    int explanations = 0;
    size_t cause = 0;
  };
  using Candidates = absl::flat_hash_map<Features, std::vector<int>>;

  Candidates find_candidates() const {
    Candidates candidates;
    for (int number = 0; number < kinds_.size(); ++number) {
      if (kinds_[number].passes > 0) continue;
      for (const Features& features : kinds_[number].signature.subsets()) candidates[features].push_back(number);
    }
    for (const Kind& kind : kinds_) {
      if (kind.passes == 0 || candidates.empty()) continue;
      for (const Features& features : kind.signature.subsets()) candidates.erase(features);
    }
    return candidates;
  }

  size_t open_failures(const std::vector<int>& kinds) const {
    size_t count = 0;
    for (const int number : kinds) count += kinds_[number].explanations == 0 ? kinds_[number].failures.size() : 0;
    return count;
  }

  // What is left fails for a reason that the facts do not show, such as an attribute.
  void blame_operators(std::vector<Cause>& causes) {
    struct Tally {
      double failures = 0;
      double passes = 0;
    };
    absl::flat_hash_map<int, Tally> tallies;
    for (const Kind& kind : kinds_) {
      for (const int op : kind.signature.ops) {
        tallies[op].passes += kind.passes;
        if (kind.explanations == 0) tallies[op].failures += kind.failures.size();
      }
    }
    absl::flat_hash_map<int, size_t> cause_of_op;
    for (Kind& kind : kinds_) {
      if (kind.explanations > 0 || kind.failures.empty() || kind.signature.ops.empty()) continue;
      const int op = std::ranges::max(kind.signature.ops, {}, [&](int candidate) {
        return tallies[candidate].failures / (tallies[candidate].passes + 1);
      });
      const auto [found, is_new] = cause_of_op.try_emplace(op, causes.size());
      const Rule rule = vocabulary_.rule({op});
      if (is_new) causes.push_back({absl::StrCat("some tests of ", rule.ops[0]), Evidence::kOperator, rule});
      kind.explanations = 1;
      kind.cause = found->second;
    }
  }

  Vocabulary vocabulary_;
  std::vector<Kind> kinds_;
};

}  // namespace

std::vector<Cause> causes_by_features(const std::vector<TestRecord>& records) {
  std::vector<Cause> causes;
  FeatureCover(records).add_causes(causes);
  return causes;
}

}  // namespace assay
