#include "conformance/diagnosis/against.h"

#include "conformance/diagnosis/diff_record.h"
#include "conformance/diagnosis/value_errors.h"
#include "conformance/diagnosis/value_matching.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/loading/node_order.h"
#include "reference_ops/primitives/convert.h"
#include "support/wording.h"

namespace assay {
namespace {

// How many nodes a difference may last that a later node takes back.
constexpr size_t kLongestDetour = 64;

Subject open_other(const std::filesystem::path& path) {
  Subject other{path.stem(), std::filesystem::is_directory(path) ? Case::open(case_folder_at(path)).model_path : path};
  other.model = read_model_proto(other.model_path);
  other.outline = outline_of(*other.model);
  return other;
}

Feeds feeds_for(const Subject& other, const Subject& first) {
  const std::vector<ValueInfo>& wanted = other.outline.required_inputs;
  const std::vector<ValueInfo>& ours = first.outline.required_inputs;
  const std::vector<size_t> places = pair_up(wanted, ours);
  Feeds feeds;
  for (size_t i = 0; i < wanted.size(); ++i) {
    require(places[i] < ours.size(), other.model_path.native(), ": its input '", wanted[i].name,
            "' is not an input of ", first.model_path.native());
    if (!first.feeds.contains(ours[places[i]].name)) continue;
    Value& value = feeds[wanted[i].name] = first.feeds.at(ours[places[i]].name);
    const ValueType& type = wanted[i].type;
    if (is_numeric_tensor(value) && type.kind == ValueKind::kTensor && is_numeric(type.element_type))
      value = converted(value.tensor(), type.element_type);
  }
  for (const ValueInfo& input : other.outline.inputs) {
    if (first.feeds.contains(input.name)) feeds.emplace(input.name, first.feeds.at(input.name));
  }
  return feeds;
}

class Comparison {
 public:
  Comparison(const BatchedRun& first, const BatchedRun& other, const BoundSettings& settings)
      : run_(first), matching_(first, other), judge_(first, settings), record_(first) {}

  Diff diagnose(const std::string& other_name) {
    run_.for_each_batch([&](const Batch& batch) { add(batch); });
    const double output_noise = judge_outputs_as_a_whole();
    Diff diff = record_.finish(other_name);
    diff.is_lossy = matching_.is_lossy();
    diff.output_noise = output_noise;
    if (diff.missing_values > 0) {
      diff.notes.push_back(text("The other model has no match for ",
                                count_of(diff.missing_values, "intermediate value"),
                                ", so the nodes around them are judged in groups"));
    }
    return diff;
  }

 private:
  void add(const Batch& next) {
    Batch batch = std::exchange(postponed_, {});
    const size_t waited = batch.positions.size();
    batch.positions.insert(batch.positions.end(), next.positions.begin(), next.positions.end());
    batch.values.insert(next.values.begin(), next.values.end());
    Feeds shown = matching_.values(run_.values_to_judge(batch.positions, [&](const std::string& name) {
      return matching_.has_match(name) && !detours_.contains(name);
    }));
    for (const auto& [name, value] : next.values) {
      if (run_.facts(name)->is_output) their_outputs_[name] = shown.at(name);
    }
    std::vector<NodeVerdict> verdicts = judge(batch.positions, shown);
    hide_detours(batch.positions, shown, verdicts);
    // A difference near the end of a batch may be taken back in the next one.
    const size_t count = verdicts.size();
    size_t done = count;
    if (count > 0 && batch.positions.back() != run_.order().back()) {
      done = std::max(waited, count - std::min(count, kLongestDetour));
      while (done < count && !verdicts[done].fault) ++done;
    }
    postponed_.positions.assign(batch.positions.begin() + done, batch.positions.end());
    for (const std::string& name : run_.outputs_of(postponed_.positions))
      postponed_.values[name] = batch.values.at(name);
    batch.positions.resize(done);
    verdicts.resize(done);
    record_.add(batch, shown, std::move(verdicts));
  }

  // Gives their noise.
  double judge_outputs_as_a_whole() {
    double most = 0;
    for (size_t i = 0; i < run_.outputs().size(); ++i) {
      const std::string& name = run_.subject().outline.outputs[i].name;
      const Value& ours = run_.outputs()[i];
      const bool is_computed = run_.facts(name) != nullptr;
      const Value theirs = is_computed ? their_outputs_.at(name) : matching_.values({name}).at(name);
      const double noise = relative_noise(theirs, ours);
      most = std::max(most, noise);
      if (matching_.is_lossy() && is_floating(ours.element_type())) {
        if (noise > kMostNoise && !record_.has_faults())
          record_.add_unplaced_fault(name, {"the noise of all layers together is about as strong as its signal"});
      } else if (std::optional<Mismatch> mismatch = is_computed ? std::nullopt : compare(theirs, ours, kEqual)) {
        record_.add_unplaced_fault(name, *std::move(mismatch));
      }
    }
    return most;
  }

  std::vector<NodeVerdict> judge(const std::vector<int>& positions, const Feeds& shown) const {
    return matching_.is_lossy() ? judge_.measure(positions, shown, matching_.narrowest())
                                : judge_.judge(positions, shown);
  }

  // The nodes on the paths from the `faulty` ones to the node at `end`, which is not among them.
  std::vector<int> paths_to(int end, const std::set<int>& faulty) const {
    const auto is_out_of_reach = [&](const std::string& name) {
      return run_.facts(name)->is_output || run_.rank(run_.facts(name)->producer) + kLongestDetour < run_.rank(end);
    };
    std::set<int> between;
    for (const int position : run_.group_of({end}, is_out_of_reach)) {
      const auto is_affected = [&](std::string_view name) {
        return run_.facts(name) != nullptr && between.contains(run_.facts(name)->producer);
      };
      if (faulty.contains(position) || std::ranges::any_of(names_read(run_.node(position)), is_affected))
        between.insert(position);
    }
    between.erase(end);
    return run_.in_order(between);
  }

  // A tool may move a factor from one node to a later one, and keep the names. If a later difference takes an earlier
  // one back, the values between them are no counterparts.
  void hide_detours(const std::vector<int>& positions, Feeds& shown, std::vector<NodeVerdict>& verdicts) {
    std::set<int> faulty;
    for (size_t i = 0; i < positions.size(); ++i) {
      if (!verdicts[i].fault && !verdicts[i].read_spoilt_value) continue;
      const std::vector<int> between = paths_to(positions[i], faulty);
      if (verdicts[i].fault) faulty.insert(positions[i]);
      if (between.empty()) continue;
      Feeds fewer = shown;
      for (const std::string& name : run_.outputs_of(between)) fewer.erase(name);
      NodeVerdict together = judge({positions[i]}, fewer).front();
      if (together.fault || together.group.empty()) continue;
      // Every other reader has to take the difference back too. And this node's readers may have been excused because
      // its result seemed wrong.
      std::vector<int> detour = between;
      detour.push_back(positions[i]);
      std::set<int> readers;
      for (const std::string& name : run_.outputs_of(detour))
        readers.insert(run_.facts(name)->readers.begin(), run_.facts(name)->readers.end());
      const size_t start = run_.rank(positions.front());
      std::erase_if(readers, [&](int position) { return run_.rank(position) - start >= positions.size(); });
      const std::vector<int> again = run_.in_order(readers);
      std::vector<NodeVerdict> others = judge(again, fewer);
      for (size_t k = 0; k < again.size(); ++k) verdicts[run_.rank(again[k]) - start] = std::move(others[k]);
      for (const int position : between) verdicts[run_.rank(position) - start] = {};
      verdicts[i] = std::move(together);
      for (const int position : between) faulty.erase(position);
      faulty.erase(positions[i]);
      shown = std::move(fewer);
      for (std::string& name : run_.outputs_of(between)) detours_.insert(std::move(name));
    }
  }

  const BatchedRun& run_;
  ValueMatching matching_;
  NodeJudge judge_;
  DiffRecord record_;
  std::set<std::string> detours_;  // values that are no counterparts after all
  Batch postponed_;
  Feeds their_outputs_;
};

}  // namespace

Diff diff_against(const Subject& subject, const std::vector<NamedFeeds>& sets, const std::filesystem::path& other,
                  const BoundSettings& settings) {
  Subject ours = subject;
  Subject theirs = open_other(other);
  // Says which operators we lack, where there is no backend to stand in for them.
  ours.load({});
  theirs.load({});
  const auto nothing = [](const std::vector<std::string>&) { return Feeds(); };
  return diff_each_set(sets, [&](size_t set) {
    ours.feeds = sets[set].feeds;
    theirs.feeds = feeds_for(theirs, ours);
    const BatchedRun first(ours, nothing);
    const BatchedRun second(theirs, nothing);
    return Comparison(first, second, settings).diagnose(other);
  });
}

}  // namespace assay
