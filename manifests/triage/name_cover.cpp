#include "manifests/triage/name_cover.h"

#include <algorithm>
#include <queue>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace assay {
namespace {

// A glob also excuses tests that are added later, which two names do not repay.
constexpr size_t kFewestTestsOfGlob = 3;
constexpr size_t kMostWords = 12;

// "test_add_" of "test_add_v14_int8". Empty where the name has no third word.
std::string_view family_of(std::string_view name) {
  const size_t first = name.find('_');
  return first == std::string_view::npos ? "" : name.substr(0, name.find('_', first + 1) + 1);
}

// start*middle*end, or start*end.
struct NameGlob {
  std::string_view start, middle, end;

  auto operator<=>(const NameGlob&) const = default;
  std::string text() const { return absl::StrCat(start, "*", middle, middle.empty() ? "" : "*", end); }
  // More letters, and then fewer wildcards.
  size_t precision() const { return 2 * (start.size() + middle.size() + end.size()) + middle.empty(); }
  bool matches(std::string_view name) const {
    return absl::ConsumePrefix(&name, start) && absl::ConsumeSuffix(&name, end) &&
           name.find(middle) != std::string_view::npos;
  }
};

// Each keeps whole words of the name, except that a last word may lose its number.
void add_globs(std::string_view name, std::set<NameGlob>& globs) {
  const auto is_plain = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
  if (family_of(name).empty() || !std::ranges::all_of(name, is_plain)) return;
  std::vector<size_t> gaps;
  for (size_t i = family_of(name).size() - 1; i < name.size(); ++i) {
    if (name[i] == '_') gaps.push_back(i);
  }
  if (gaps.size() > kMostWords) return;
  const std::string_view unnumbered = name.substr(0, name.find_last_not_of("0123456789") + 1);
  globs.insert({unnumbered});
  for (size_t i = 0; i < gaps.size(); ++i) {
    const std::string_view start = name.substr(0, gaps[i] + 1);
    globs.insert({start});
    for (size_t j = i + 1; j < gaps.size(); ++j) {
      globs.insert({start, "", name.substr(gaps[j])});
      globs.insert({start, unnumbered.substr(gaps[j])});
      for (size_t k = j + 1; k < gaps.size(); ++k) globs.insert({start, name.substr(gaps[j], gaps[k] + 1 - gaps[j])});
    }
  }
}

}  // namespace

NameCover::NameCover(const std::vector<TestRecord>& records, bool only_names)
    : records_(records), only_names_(only_names) {
  for (size_t test = 0; test < records.size(); ++test) {
    families_[family_of(records[test].facts.name)].push_back(test);
    ++uses_[records[test].facts.name];
  }
}

// Imported tests of different classes may share a name.
std::string NameCover::exact_name(size_t test) const {
  const TestFacts& facts = records_[test].facts;
  return uses_.at(facts.name) == 1 || facts.group.empty() ? facts.name : absl::StrCat(facts.group, ".", facts.name);
}

std::vector<std::string> NameCover::cover(const std::vector<size_t>& wanted, const std::vector<size_t>& allowed) const {
  std::set<NameGlob> globs;
  for (const size_t test : wanted) {
    if (!only_names_) add_globs(records_[test].facts.name, globs);
  }
  std::set<size_t> left(wanted.begin(), wanted.end());

  // The one that covers most comes first, and then the one that says most of the names.
  std::priority_queue<std::tuple<size_t, size_t, NameGlob, std::vector<size_t>>> queue;
  for (const NameGlob& glob : globs) {
    std::vector<size_t> matched;
    const bool is_safe = std::ranges::all_of(families_.at(family_of(glob.start)), [&](size_t test) {
      if (!glob.matches(records_[test].facts.name)) return true;
      if (left.contains(test)) matched.push_back(test);
      return std::ranges::binary_search(allowed, test);
    });
    if (is_safe) queue.emplace(matched.size(), glob.precision(), glob, matched);
  }
  std::vector<std::string> patterns;
  while (!queue.empty()) {
    auto [promised, length, glob, matched] = queue.top();
    queue.pop();
    if (promised < kFewestTestsOfGlob) break;
    std::erase_if(matched, [&](size_t test) { return !left.contains(test); });
    if (matched.size() < promised) {
      queue.emplace(matched.size(), length, glob, matched);
      continue;
    }
    patterns.push_back(glob.text());
    for (const size_t test : matched) left.erase(test);
  }
  for (const size_t test : left) patterns.push_back(exact_name(test));
  std::ranges::sort(patterns);
  return patterns;
}

}  // namespace assay
