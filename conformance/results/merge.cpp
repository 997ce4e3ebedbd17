#include "conformance/results/merge.h"

#include <algorithm>
#include <map>

#include "absl/time/time.h"
#include "interpreter/common/status.h"

namespace assay {
namespace {

absl::Time start_of(const Results& results) { return results.start_time().value_or(absl::UnixEpoch()); }

// Labels are put in order as text, which takes one way of writing a time.
void normalize_times(StoredRun& part) {
  Results& results = part.header;
  if (!results.night.empty())
    at_place(text(part.file, ": night '", results.night, "'"), [&] { check_night(results.night); });
  if (results.started.empty() || (results.started.ends_with('Z') && results.started.find('T') == 10)) return;
  require(results.start_time().has_value(), part.file, ": started '", results.started,
          "': write it as 2027-01-02T03:04:05Z");
  results.started = absl::FormatTime("%Y-%m-%dT%H:%M:%E*SZ", start_of(results), absl::UTCTimeZone());
}

std::string backend_flag(const Results& results) {
  const auto flag = std::ranges::find(results.repeat_flags, "--backend");
  return results.repeat_flags.end() - flag >= 2 ? flag[1] : "";
}

// A backend that never started has not given its name, and stands under the text of its --backend flag.
void name_silent_backends(std::vector<StoredRun>& parts) {
  std::map<std::string, std::string> names;
  for (const StoredRun& part : parts) {
    if (part.case_count > 0) names[backend_flag(part.header)] = part.header.backend;
  }
  names.erase("");
  for (StoredRun& part : parts) {
    const auto name = names.find(part.header.backend);
    if (part.case_count == 0 && name != names.end()) part.header.backend = name->second;
  }
}

bool belong_together(const Results& a, const Results& b) {
  const auto key = [](const Results& r) {
    return std::tie(r.backend, r.backend_options, r.selection, r.shard.count, r.night);
  };
  if (key(a) != key(b)) return false;
  return a.shard.count == 1 ? a.started == b.started && a.seconds == b.seconds
                            : !a.night.empty() || absl::AbsDuration(start_of(a) - start_of(b)) < absl::Hours(12);
}

// The cases and vanished tests of all the shards.
Results load_shards(const std::vector<std::function<Results()>>& loads) {
  Results whole;
  for (const auto& load : loads) {
    Results part = load();
    std::ranges::move(part.vanished, std::back_inserter(whole.vanished));
    std::ranges::move(part.cases, std::back_inserter(whole.cases));
  }
  std::ranges::sort(whole.vanished);
  whole.vanished.erase(std::ranges::unique(whole.vanished).begin(), whole.vanished.end());
  whole.sort_cases();
  return whole;
}

StoredRun join(const std::vector<StoredRun*>& shards) {
  const Results& first = shards.front()->header;
  // One that ran no case may not know the version.
  const StoredRun& sample =
      **std::ranges::max_element(shards, {}, [](const StoredRun* shard) { return shard->case_count > 0; });
  const std::string run = text("the run of ", first.backend, " on ", first.label());
  std::map<int, const StoredRun*> by_index;
  for (const StoredRun* shard : shards) {
    const Results& part = shard->header;
    const auto [held, is_new] = by_index.emplace(part.shard.index, shard);
    require(is_new, "shard ", part.shard.index, "/", part.shard.count, " of ", run,
            " appears twice: ", held->second->file, " and ", shard->file);
    require(shard->case_count == 0 || (part.backend_version == sample.header.backend_version &&
                                       part.repeat_flags == sample.header.repeat_flags),
            shard->file, " and ", sample.file, " ran different versions or settings of ", first.backend);
  }
  StoredRun joined = *shards.front();
  Results& whole = joined.header;
  std::vector<std::function<Results()>> loads = {joined.load};
  loads.reserve(shards.size());
  int64_t largest = whole.planned;
  for (size_t i = 1; i < shards.size(); ++i) {
    const Results& part = shards[i]->header;
    if (shards[i] == &sample) whole.backend_version = part.backend_version;
    largest = std::max(largest, part.planned);
    whole.planned += part.planned;
    whole.seconds += part.seconds;
    if (whole.unfinished.empty()) whole.unfinished = part.unfinished;
    whole.strict |= part.strict;
    joined.case_count += shards[i]->case_count;
    loads.push_back(shards[i]->load);
  }
  // A shard that never started does not know whether its baseline held a run.
  whole.has_baseline = std::ranges::any_of(shards, [&](const StoredRun* shard) {
    return shard->header.has_baseline && (shard->case_count > 0 || joined.case_count == 0);
  });
  if (const int64_t missing = whole.shard.count - std::ssize(shards); missing > 0) {
    int index = 1;
    while (by_index.contains(index)) ++index;
    whole.missing_shards = text("shard ", index, "/", whole.shard.count,
                                missing == 1 ? " is missing" : text(" and ", missing - 1, " more are missing"));
    whole.planned += missing * std::clamp<int64_t>(largest, 1, INT32_MAX);
  }
  whole.shard = {};
  joined.load = [loads = std::move(loads)] { return load_shards(loads); };
  return joined;
}

}  // namespace

std::vector<StoredRun> merge_shards(std::vector<StoredRun> parts) {
  if (parts.size() > 1) std::ranges::for_each(parts, normalize_times);
  name_silent_backends(parts);
  std::ranges::stable_sort(parts, {},
                           [](const StoredRun& part) { return std::pair(part.header.label(), part.header.started); });
  std::vector<std::vector<StoredRun*>> runs;
  for (StoredRun& part : parts) {
    const auto run = std::ranges::find_if(
        runs, [&](const auto& shards) { return belong_together(shards.front()->header, part.header); });
    (run == runs.end() ? runs.emplace_back() : *run).push_back(&part);
  }
  std::vector<StoredRun> merged;
  merged.reserve(runs.size());
  for (const auto& shards : runs) merged.push_back(join(shards));
  return merged;
}

}  // namespace assay
