#include "conformance/results/merge.h"

#include <algorithm>
#include <map>

#include "absl/time/time.h"

namespace assay {
namespace {

absl::Time start_of(const Results& results) {
  absl::Time time = absl::UnixEpoch();
  absl::ParseTime(absl::RFC3339_full, results.started, &time, nullptr);
  return time;
}

bool belong_together(const Results& a, const Results& b) {
  const auto key = [](const Results& r) { return std::tie(r.backend, r.selection, r.shard.count, r.night); };
  if (key(a) != key(b)) return false;
  return a.shard.count == 1 ? a.started == b.started && a.seconds == b.seconds
                            : !a.night.empty() || absl::AbsDuration(start_of(a) - start_of(b)) < absl::Hours(12);
}

Results join(const std::vector<SourcedResults*>& shards) {
  const Results& first = shards.front()->results;
  const std::string run = text("the run of ", first.backend, " on ", first.label());
  std::map<int, const SourcedResults*> by_index;
  for (const SourcedResults* shard : shards) {
    const Results& part = shard->results;
    const auto [held, is_new] = by_index.emplace(part.shard.index, shard);
    require(is_new, "shard ", part.shard.index, "/", part.shard.count, " of ", run, " is doubled: ", held->second->file,
            " and ", shard->file);
    require(part.backend_version == first.backend_version && part.repeat_flags == first.repeat_flags, shard->file,
            " and ", shards.front()->file, " ran different versions or settings of ", first.backend);
  }
  for (int index = 1; index <= first.shard.count; ++index) {
    require(by_index.contains(index), "shard ", index, "/", first.shard.count, " of ", run, " is missing");
  }
  Results whole = std::move(shards.front()->results);
  for (size_t i = 1; i < shards.size(); ++i) {
    Results& part = shards[i]->results;
    whole.planned += part.planned;
    whole.seconds += part.seconds;
    whole.strict |= part.strict;
    whole.has_baseline |= part.has_baseline;
    std::ranges::move(part.vanished, std::back_inserter(whole.vanished));
    std::ranges::move(part.cases, std::back_inserter(whole.cases));
  }
  std::ranges::sort(whole.vanished);
  whole.vanished.erase(std::ranges::unique(whole.vanished).begin(), whole.vanished.end());
  whole.shard = {};
  whole.sort_cases();
  return whole;
}

}  // namespace

std::vector<Results> merge_shards(std::vector<SourcedResults> parts) {
  std::ranges::stable_sort(
      parts, {}, [](const SourcedResults& part) { return std::pair(part.results.label(), part.results.started); });
  std::vector<std::vector<SourcedResults*>> runs;
  for (SourcedResults& part : parts) {
    const auto run = std::ranges::find_if(
        runs, [&](const auto& shards) { return belong_together(shards.front()->results, part.results); });
    (run == runs.end() ? runs.emplace_back() : *run).push_back(&part);
  }
  std::vector<Results> merged;
  merged.reserve(runs.size());
  for (const auto& shards : runs) merged.push_back(join(shards));
  return merged;
}

}  // namespace assay
