#pragma once

#include "conformance/subjects/subject.h"
#include "reference_ops/bounds/parts.h"

namespace assay {

// A model with the data sets that one prepared copy of it runs, in order.
struct Specimen {
  // There must be a data set.
  static Specimen of(Subject subject, std::vector<Feeds> data_sets);

  size_t set_count() const { return earlier.size() + 1; }
  const Feeds& feeds(size_t set) const { return set < earlier.size() ? earlier[set] : subject.feeds; }
  // Drops the data sets that follow that one.
  void end_with(size_t set);
  int node_count() const;
  // Whether an input has a dimension that is not fixed.
  bool is_symbolic() const;

  Subject subject;  // with the last data set
  std::vector<Feeds> earlier;
};

// Our interpreter's run of a specimen. It throws what the interpreter has against it.
struct ReferenceRun {
  explicit ReferenceRun(const Specimen& specimen);

  Model model;
  std::vector<Feeds> values;   // of the whole main graph, for each data set
  bool is_degenerate = false;  // a value is infinite or NaN, or ONNX leaves one open
  bool bends_rules = false;
};

}  // namespace assay
