#include "manifests/matching/pattern_set.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "manifests/entries/patterns.h"

namespace assay {
namespace {

TEST(PatternSet, FindsWhatTryingEveryPatternFinds) {
  std::mt19937 random(7);
  const auto phrase = [&](const std::vector<std::string>& parts) {
    std::string text;
    for (int count = 1 + random() % 4; count > 0; --count) text += parts[random() % parts.size()];
    return text;
  };
  PatternSet set;
  std::deque<RE2> regexes;
  for (int id = 0; id < 400; ++id) {
    const auto syntax = static_cast<Syntax>(id % 4);
    const Pattern pattern = {id % 4 < 2
                                 ? phrase({"abs", "ABS", "_cpu", "É", "*", "?", "[1]"})
                                 : phrase({"abs", "ABS*", "_cpu", "É", ".*", "(cast|abs)", "[a-c]", "^", "(?i:CAST)"}),
                             syntax};
    set.add(pattern, id);
    regexes.emplace_back(to_regex(pattern));
  }
  set.compile();
  for (int round = 0; round < 300; ++round) {
    const std::string name = phrase({"abs", "ABS", "AB", "_cpu", "cast", "É", "[1]"});
    std::vector<int> expected, found;
    for (int id = 0; id < regexes.size(); ++id) {
      if (RE2::PartialMatch(name, regexes[id])) expected.push_back(id);
    }
    set.append_matches(name, found);
    std::ranges::sort(found);
    ASSERT_EQ(found, expected) << name;
  }
}

}  // namespace
}  // namespace assay
