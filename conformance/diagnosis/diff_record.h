#pragma once

#include "conformance/diagnosis/node_judge.h"

namespace assay {

// Gathers the verdicts on a model's batches into a Diff.
class DiffRecord {
 public:
  explicit DiffRecord(const BatchedRun& run);

  // `verdicts` are those on the batch's nodes.
  void add(const Batch& batch, const Feeds& shown, std::vector<NodeVerdict> verdicts);
  void add_fault(Fault fault, const Feeds& shown);
  void add_unplaced_fault(const std::string& output, Mismatch mismatch);
  void add_note(std::string note) { diff_.notes.push_back(std::move(note)); }
  // Finds out whether the model's own 16-bit types spoil its outputs.
  void look_at_precision(const std::vector<Value>& backends_outputs);

  bool has_faults() const { return diff_.has_faults(); }
  bool is_blamed(int position) const { return blamed_.contains(position); }

  Diff finish(std::string backend);

 private:
  void find_first_nonfinite();
  void note_foreign_nodes();

  const BatchedRun& run_;
  Diff diff_;
  std::set<int> blamed_;
  bool outputs_are_finite_ = true;
};

}  // namespace assay
