#pragma once

#include "conformance/backends/worker.h"
#include "conformance/diagnosis/batched_run.h"

namespace assay {

// Runs a model on a backend with more outputs than it declares, after the runs of `earlier` on the same prepared model.
// A value whose type is not known is declared without one.
Reply run_exposing(const Subject& subject, const std::vector<ValueInfo>& exposed, const std::vector<Feeds>& earlier,
                   Worker& worker);

// Runs the sets in turn on one prepared model, up to the first that fails.
std::vector<Reply> run_in_turn(const Subject& subject, const std::vector<Feeds>& sets, Worker& worker);

// Shapes, and the names of dimensions, decide what a backend optimizes. So a part declares what the model does.
void declare_as_in(const BatchedRun& run, Subject& part, bool has_varying_inputs);

// Runs the nodes at `positions` as a model of their own, which reads from `inputs`. Empty unless the backend shows all
// of `outputs`.
std::optional<Feeds> show_part(const BatchedRun& run, const Subject& subject, const std::vector<int>& positions,
                               const Feeds& inputs, const std::vector<std::string>& outputs, Worker& worker);

// Gets intermediate values out of a backend, and learns which of them it cannot show.
class Probe {
 public:
  Probe(const BatchedRun& run, const Subject& subject, std::vector<Feeds> earlier, Worker& worker)
      : run_(run), subject_(subject), earlier_(std::move(earlier)), worker_(worker) {}

  // As far as is known.
  bool can_show(const std::string& name) const;
  void count_as_missing(const std::vector<std::string>& names) { missing_.insert(names.begin(), names.end()); }

  // The model's outputs, and those of the values that the backend shows. Empty if it fails.
  std::optional<Feeds> try_to_show(const std::vector<std::string>& names);
  // The same, but where it fails, it is asked for fewer values until it does not.
  Feeds show_most(const std::vector<std::string>& names);

 private:
  std::vector<std::vector<std::string>> split(const std::vector<std::string>& names) const;

  const BatchedRun& run_;
  const Subject& subject_;
  std::vector<Feeds> earlier_;
  Worker& worker_;
  std::set<std::string> missing_;
  bool shows_settled_values_ = true;
  bool has_hung_ = false;
};

// Whether a backend gave an intermediate value as the model defines it, and not as a placeholder or in its own form.
bool is_shown_as(const Value& value, const ValueType& type);

}  // namespace assay
