#pragma once

#include <algorithm>

#include "conformance/backends/worker.h"
#include "conformance/comparison/compare.h"
#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

struct DiffOptions {
  SubjectOptions subject;
  BackendOptions backend;
  std::filesystem::path dump;  // a folder of tensors, in place of the backend
  BoundSettings bounds;
  std::filesystem::path out;
};

struct NodeError {
  int position = 0;
  std::string node;  // its name, or failing that its first output's
  std::string op;
  bool judged = false;
  double local = 0;        // on the backend's own inputs: the largest error over its bound
  double accumulated = 0;  // against the reference's whole run: the largest error over the largest magnitude
};

struct Fault {
  struct Element {
    Ints index;
    double got, expected, times_bound;
  };

  // One node, or the smallest group that shows the fault, the first of them naming it.
  std::vector<int> positions;
  bool only_when_hidden = false;  // it vanishes when the values between them are exposed
  std::string output;
  std::string message;
  std::string pattern;
  std::vector<Element> worst;
  std::optional<ErrorMap> map;
};

struct Diff {
  std::string backend;
  std::vector<NodeError> nodes;  // in the order of execution
  std::vector<Fault> faults;
  std::optional<int> first_nonfinite;  // the position of the node in whose output NaN or infinity first appears
  bool reference_nonfinite_too = false;
  std::string verdict;
  Feeds values;  // the backend's, and the reference's where it showed none

  // Whether a node was judged, and none is faulty.
  bool is_clean() const { return faults.empty() && std::ranges::any_of(nodes, &NodeError::judged); }
};

// Judges each node by itself, on the backend's own inputs to it.
Diff diff_on_backend(const Subject& subject, Worker& worker, const BoundSettings& settings);

// Does so for a backend or a dump, and writes diff.json and index.html.
absl::StatusOr<Diff> run_diff(const DiffOptions& options);

}  // namespace assay
