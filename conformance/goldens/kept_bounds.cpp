#include "conformance/goldens/kept_bounds.h"

#include "conformance/comparison/stored_bounds.h"
#include "conformance/installation.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"
#include "support/digest.h"

namespace assay {

namespace fs = std::filesystem;

std::optional<ModelBounds> KeptBounds::of(const DataSet& data) {
  const fs::path file = test_.folder.path / data.name / kKeptBoundsFile;
  std::error_code absent;
  if (!fs::is_regular_file(file, absent)) return std::nullopt;
  if (!fits_model_) fits_model_ = fits_model();
  const auto is_as_made = [this](const fs::path& path) { return is_unchanged(path); };
  if (!*fits_model_ || !is_as_made(file) || !std::ranges::all_of(data.inputs, is_as_made)) return std::nullopt;
  // Without its file, an input may fall back on a default.
  const auto is_input = [&](const auto& entry) { return entry.first.starts_with(data.name + "/input_"); };
  if (std::ranges::count_if(provenance_->hashes, is_input) != std::ssize(data.inputs)) return std::nullopt;
  absl::StatusOr<ModelBounds> bounds =
      guarded([&] { return unpack_bounds(value_or_throw(read_value(file, ValueKind::kSequence))); });
  if (!bounds.ok() || bounds->outputs().size() != test_.outline.outputs.size()) return std::nullopt;
  return *std::move(bounds);
}

bool KeptBounds::fits_model() {
  provenance_ = guarded([&] { return read_provenance(test_.folder.path); }).value_or(std::nullopt);
  if (!provenance_ || provenance_->assay_version != assay_version() ||
      provenance_->settings.bounds.accumulator != settings_.accumulator || !is_unchanged(test_.model_path))
    return false;
  // What else lies outside the data sets is the model's external data.
  return std::ranges::all_of(provenance_->hashes, [&](const auto& entry) {
    const fs::path file = test_.folder.path / entry.first;
    return entry.first.starts_with("test_data_set") || entry.first == "data.json" || file == test_.model_path ||
           is_unchanged(file);
  });
}

bool KeptBounds::is_unchanged(const fs::path& file) const {
  const auto recorded = provenance_->hashes.find(file.lexically_relative(test_.folder.path));
  return recorded != provenance_->hashes.end() && sha256_of_file(file).value_or("") == recorded->second;
}

}  // namespace assay
