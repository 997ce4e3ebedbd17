#pragma once

#include <algorithm>

#include "conformance/comparison/compare.h"
#include "interpreter/model.h"
#include "manifests/entries/outcome.h"

// What `assay diff` finds. A position is a node's place in the model's list of nodes.
namespace assay {

struct NodeError {
  int position = 0;
  std::string node;  // its name, or failing that its first output's
  std::string op;
  bool judged = false;
  bool exact = false;              // it only moves values, or works on shapes and constants
  std::optional<int> judged_with;  // the heavy node of its group, which carries the group's errors
  double local = 0;                // on the backend's own inputs: the largest error over its bound
  double accumulated = 0;          // against the reference's whole run: the largest error over the largest magnitude
  double noise = 0;                // on the backend's own inputs: the error's root mean square over the signal's
  bool has_nan = false;
  bool has_infinity = false;
  bool reference_nonfinite = false;
};

struct Fault {
  struct Element {
    Ints index;
    double got, expected, times_bound;
  };

  // One node, or the smallest group that shows the fault, in the order of execution.
  std::vector<int> positions;
  int named = 0;  // the heaviest of them
  Outcome outcome = Outcome::kMismatch;
  bool only_when_hidden = false;  // it vanishes when the values between them are exposed
  std::string output;             // the value that is wrong, if there is one
  std::string message;
  std::string pattern;
  std::vector<Element> worst;
  std::optional<ErrorMap> map;
};

// What a model's own 16-bit types do to its outputs.
struct PrecisionDamage {
  enum class Cause { kRange, kRounding, kReadsWideValue };
  struct Culprit {
    int position;
    Cause cause;
  };

  ElementType type;
  // The outputs' relative errors against a run in double precision, before and after the culprits are kept wide.
  double error = 0;
  double remaining_error = 0;
  bool is_escaped = false;        // by this backend, which keeps values in wider types than the model declares
  std::vector<Culprit> culprits;  // in the order of execution
};

struct Diff {
  std::string backend;
  std::string data_set;          // of a case that has several
  std::vector<NodeError> nodes;  // in the order of execution
  std::vector<Fault> faults;
  std::optional<Fault> unplaced_fault;  // a wrong output that no node can be blamed for; it has no positions
  std::optional<PrecisionDamage> damage;
  std::optional<int> first_nonfinite;  // where NaN or a harmful infinity first appears
  bool reference_nonfinite_too = false;
  bool has_nan_outputs = false;
  int64_t missing_values = 0;  // that the backend did not show
  // Of two models: whether one is lossy on purpose, and the noise in the outputs.
  bool is_lossy = false;
  std::optional<double> output_noise;
  std::vector<std::string> notes;
  std::string verdict;
  Feeds values;  // what the nodes of the faults read: the backend's, and the reference's where it showed none

  bool has_faults() const { return !faults.empty() || unplaced_fault.has_value(); }
  // Whether a node was judged, and nothing is wrong.
  bool is_clean() const { return !has_faults() && std::ranges::any_of(nodes, &NodeError::judged); }
  bool has_damaged_outputs() const { return damage && !damage->is_escaped; }
  const NodeError& node_at(int position) const { return *std::ranges::find(nodes, position, &NodeError::position); }
};

}  // namespace assay
