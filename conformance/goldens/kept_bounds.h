#pragma once

#include "conformance/goldens/provenance.h"
#include "conformance/suites/case.h"

namespace assay {

inline constexpr std::string_view kKeptBoundsFile = "assay_bounds.pb";

// The bounds that a golden keeps for its data sets. They serve only where this release made them for the same
// accumulator, and neither they nor the model and its inputs have changed since.
class KeptBounds {
 public:
  KeptBounds(const Case& test, const BoundSettings& settings) : test_(test), settings_(settings) {}

  std::optional<ModelBounds> of(const DataSet& data);

 private:
  bool fits_model();
  bool is_unchanged(const std::filesystem::path& file) const;

  const Case& test_;
  BoundSettings settings_;
  std::optional<Provenance> provenance_;
  std::optional<bool> fits_model_;
};

}  // namespace assay
