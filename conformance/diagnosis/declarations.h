#pragma once

#include <set>

#include "conformance/diagnosis/specimen.h"

namespace assay {

// What a model said of its values' shapes. Edits declare every shape as fixed; this gives the edited model back the
// symbolic dimensions and the `value_info` of the original, since a fault may need them.
class Declarations {
 public:
  // Every dimension is fixed, unless the data sets differ in it.
  Declarations() = default;
  Declarations(const Specimen& original, const ReferenceRun& reference);

  bool has_annotations() const { return !annotated_.empty(); }
  bool has_symbols() const { return !shapes_.empty(); }
  Declarations without_annotations() const;

  // Both follow `tidy_up`, the first before the reference runs and the second after it.
  void declare_inputs(Specimen& specimen) const;
  void declare_results(Specimen& specimen, const ReferenceRun& reference) const;

 private:
  // The size of each symbolic dimension, in each data set.
  using Sizes = std::map<std::string, Ints>;

  ValueType type_for(const std::string& name, const std::vector<Feeds>& values, Sizes& sizes) const;

  std::map<std::string, std::vector<Dimension>> shapes_;  // declared or inferred; empty if all inputs were fixed
  std::set<std::string> annotated_;
  bool reuses_names_ = false;  // the original gave one name to dimensions of different sizes
};

}  // namespace assay
