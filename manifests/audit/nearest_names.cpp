#include "manifests/audit/nearest_names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "manifests/entries/spelling.h"

namespace assay {
namespace {

constexpr size_t kSuggestions = 3;
constexpr size_t kComparisons = 60'000;
constexpr size_t kLeastReach = 4;

std::string reversed(std::string_view text) { return {text.rbegin(), text.rend()}; }

}  // namespace

NearestNames::NearestNames(const std::vector<std::string_view>& names, size_t queries)
    : reach_(std::max(kLeastReach, kComparisons / (queries + 1))) {
  for (const std::string_view name : names) {
    by_start_.emplace_back(absl::AsciiStrToLower(name), name);
    by_end_.emplace_back(reversed(by_start_.back().first), name);
  }
  std::ranges::sort(by_start_);
  std::ranges::sort(by_end_);
}

std::vector<std::string> NearestNames::find(std::string_view name) const {
  std::vector<std::pair<size_t, std::string_view>> best;
  const auto search = [&](const Index& index, const std::string& key) {
    const size_t place = std::ranges::lower_bound(index, key, {}, &Index::value_type::first) - index.begin();
    for (size_t i = place - std::min(place, reach_); i < std::min(index.size(), place + reach_); ++i) {
      const size_t limit = best.size() == kSuggestions ? best.back().first : std::min<size_t>(key.size() / 2, 32);
      const std::pair candidate = {edit_distance(key, index[i].first, limit), index[i].second};
      if (candidate.first > limit || std::ranges::count(best, candidate) > 0) continue;
      best.insert(std::ranges::upper_bound(best, candidate), candidate);
      if (best.size() > kSuggestions) best.pop_back();
    }
  };
  const std::string lower = absl::AsciiStrToLower(name);
  search(by_start_, lower);
  search(by_end_, reversed(lower));
  std::vector<std::string> names(best.size());
  std::ranges::transform(best, names.begin(), [](const auto& found) { return std::string(found.second); });
  return names;
}

}  // namespace assay
