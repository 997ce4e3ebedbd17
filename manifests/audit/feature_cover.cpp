#include "manifests/audit/feature_cover.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <queue>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "manifests/audit/failure_message.h"
#include "manifests/entries/vocabulary.h"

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
  // Explanations of one tier are about as plain. Few backends lack a pair of operators, or a type at one opset alone.
  int tier() const { return complexity() <= 12 ? 0 : complexity() <= 22 ? 1 : op != 0 && type != 0 ? 2 : 3; }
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
        // An opset between those that pass is no cause by itself: it may be that of one operator alone.
        if (opset < 0 || (opset > 0 && some.op != 0)) all.push_back({.op = some.op, .type = some.type, .opset = opset});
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

  // Those of the test's operators and types that its message speaks of.
  std::vector<int> named_in(const TestRecord& record) {
    const auto is_gap = [](char letter) { return !absl::ascii_isalnum(letter) && letter != '_'; };
    std::string words = record.message.substr(0, 1000);
    std::ranges::replace_if(words, is_gap, ' ');
    std::vector<int> named;
    for (const std::string_view word : absl::StrSplit(words, ' ', absl::SkipEmpty())) {
      const auto [type, is_new] = types_of_words_.try_emplace(word);
      if (is_new) type->second = canonical_type(word).value_or("");
      if (std::ranges::count(record.facts.types, type->second) > 0) named.push_back(numbers_.at(type->second));
      for (const std::string_view op : record.facts.ops) {
        if (op.substr(op.rfind('.') + 1) == word) named.push_back(numbers_.at(op));
      }
    }
    std::ranges::sort(named);
    named.erase(std::unique(named.begin(), named.end()), named.end());
    return named;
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
  absl::flat_hash_map<std::string, std::string> types_of_words_;
};

std::string title_of(const Rule& rule) {
  std::string title = absl::StrJoin(rule.ops, " and ");
  if (!rule.types.empty()) absl::StrAppend(&title, title.empty() ? "" : " with ", rule.types[0]);
  if (!rule.opsets.empty()) absl::StrAppend(&title, title.empty() ? "" : " at ", "opset ", to_string(rule.opsets[0]));
  return title;
}

// Covers the failures with sets of features that no passing test has. Each failure votes for the likeliest of its own,
// and the set with the most votes is taken first.
class FeatureCover {
 public:
  explicit FeatureCover(const std::vector<TestRecord>& records) : vocabulary_(records) {
    absl::flat_hash_map<std::pair<Signature, std::vector<int>>, size_t> numbers;
    for (size_t index = 0; index < records.size(); ++index) {
      const TestRecord& record = records[index];
      if (!record.passed() && !(record.failed() && record.cause.empty())) continue;
      Kind key = {vocabulary_.signature(record.facts)};
      if (!record.passed()) key.named = vocabulary_.named_in(record);
      for (const int type : key.signature.types) ++(record.passed() ? by_type_[type].passes : by_type_[type].failures);
      const auto [found, is_new] = numbers.try_emplace(std::pair(key.signature, key.named), kinds_.size());
      if (is_new) kinds_.push_back(std::move(key));
      Kind& kind = kinds_[found->second];
      kind.may_be_of_type |=
          record.outcome != Outcome::kError || record.message.empty() || speaks_of_types(record.message);
      record.passed() ? static_cast<void>(++kind.passes) : kind.failures.push_back(index);
    }
  }

  void add_causes(std::vector<Cause>& causes) {
    const Candidates candidates = find_candidates();
    Candidates voters;
    for (int number = 0; number < kinds_.size(); ++number) {
      for (const Features& features : likeliest(kinds_[number], candidates)) voters[features].push_back(number);
    }
    std::priority_queue<std::tuple<size_t, int, Features>> queue;
    for (const auto& [features, kinds] : voters) queue.emplace(open_failures(kinds), -features.complexity(), features);
    while (!queue.empty()) {
      const auto [promised, plainness, features] = queue.top();
      queue.pop();
      const size_t count = open_failures(voters.at(features));
      if (count == 0) continue;
      if (count < promised) {
        queue.emplace(count, plainness, features);
        continue;
      }
      if (features.type != 0 && is_type_incidental(voters.at(features))) continue;
      for (const int number : voters.at(features)) kinds_[number].cause = kinds_[number].cause.value_or(causes.size());
      for (const int number : candidates.at(features)) ++kinds_[number].explanations;
      const Rule rule = vocabulary_.rule(features);
      causes.push_back({title_of(rule), Evidence::kFeatures, rule});
    }
    blame_operators(causes);
    for (const Kind& kind : kinds_) {
      if (!kind.cause) continue;
      Cause& cause = causes[*kind.cause];
      cause.tests.insert(cause.tests.end(), kind.failures.begin(), kind.failures.end());
      if (kind.explanations == 1) cause.unlocks += kind.failures.size();
    }
  }

 private:
  struct Tally {
    double failures = 0;
    double passes = 0;
  };

  // The tests of one signature whose messages name the same parts of it.
  struct Kind {
    Signature signature;
    std::vector<int> named;
    size_t passes = 0;
    std::vector<size_t> failures;
    bool may_be_of_type = false;  // it has a failure other than an error that is silent about types
    int explanations = 0;
    std::optional<size_t> cause;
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

  // The plainest, then what the message names. Of a Cast's two types, it is the one that passes less often elsewhere.
  std::vector<Features> likeliest(const Kind& kind, const Candidates& candidates) const {
    if (kind.passes > 0) return {};
    std::vector<Features> own = kind.signature.subsets();
    std::erase_if(own, [&](const Features& features) { return !candidates.contains(features); });
    if (own.empty()) return own;
    const auto rank = [&](const Features& features) {
      const auto is_named = [&](int part) { return part == features.op || part == features.type; };
      return std::pair(features.tier(), -std::ranges::count_if(kind.named, is_named));
    };
    const auto best = rank(std::ranges::min(own, {}, rank));
    std::erase_if(own, [&](const Features& features) { return rank(features) != best; });

    const auto pass_rate = [&](const Features& features) {
      if (features.type == 0) return 1.0;
      const Tally& tally = by_type_.at(features.type);
      return tally.passes / (tally.passes + tally.failures);
    };
    const double lowest = pass_rate(std::ranges::min(own, {}, pass_rate));
    std::erase_if(own, [&](const Features& features) { return features.type != 0 && pass_rate(features) > lowest; });
    return own;
  }

  // The few tests of one version of an operator may share a type by chance, and fail for an attribute.
  bool is_type_incidental(const std::vector<int>& kinds) const {
    std::optional<Signature> failing;
    for (const int number : kinds) {
      const Kind& kind = kinds_[number];
      if (kind.cause) continue;
      if (!failing) failing = kind.signature;
      if (kind.may_be_of_type || kind.signature != *failing) return false;
    }
    return failing && std::ranges::any_of(kinds_, [&](const Kind& kind) {
             return kind.passes > 0 && kind.signature.ops == failing->ops && kind.signature.opset != failing->opset;
           });
  }

  size_t open_failures(const std::vector<int>& kinds) const {
    size_t count = 0;
    for (const int number : kinds) count += kinds_[number].cause ? 0 : kinds_[number].failures.size();
    return count;
  }

  // What is left fails for a reason that the facts do not show, such as an attribute.
  void blame_operators(std::vector<Cause>& causes) {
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
  absl::flat_hash_map<int, Tally> by_type_;
};

}  // namespace

std::vector<Cause> causes_by_features(const std::vector<TestRecord>& records) {
  std::vector<Cause> causes;
  FeatureCover(records).add_causes(causes);
  return causes;
}

}  // namespace assay
