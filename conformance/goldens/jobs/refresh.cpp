#include "conformance/goldens/jobs/refresh.h"

#include "conformance/goldens/case_files.h"
#include "conformance/goldens/case_owners.h"
#include "conformance/goldens/external_files.h"
#include "conformance/goldens/provenance.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void check_same_outputs(const Case& test, const DataSet& data, const Golden& golden, const CaseOwners& owners) {
  for (size_t k = 0; k < data.outputs.size(); ++k) {
    const fs::path& file = data.outputs[k];
    if (owners.ours.contains(file.lexically_relative(test.folder.path))) continue;
    const auto is_computed = [&] {
      const Value& computed = golden.outputs[k].second;
      const absl::StatusOr<Value> stored = read_value(file, computed.kind());
      return stored.ok() && serialize_value(*stored) == serialize_value(computed);
    };
    require(k < golden.outputs.size() && is_computed(), file.native(),
            " differs from the computed output, and assay did not write it: delete it, or choose another --out");
  }
}

}  // namespace

FileSet files_in_data_sets(const Case& test, const std::vector<Golden>& goldens) {
  FileSet files;
  for (size_t set = 0; set < goldens.size(); ++set) {
    for (auto& [path, content] : data_set_files({goldens[set]}))
      files[test.data_sets[set].name + path.substr(path.find('/'))] = std::move(content);
  }
  return files;
}

void refresh_case(const Case& test, const Subject& subject, const std::vector<Golden>& goldens,
                  const GoldenSettings& settings) {
  const fs::path& folder = test.folder.path;
  CaseOwners owners = CaseOwners::of(folder);
  FileSet files = files_in_data_sets(test, goldens);
  add_model(subject, goldens, files);
  files.erase("model.onnx");
  std::erase_if(files, [](const auto& file) { return fs::path(file.first).filename().native().starts_with("input_"); });

  FileCopies staying = external_files(subject);
  const auto leave = [&](const fs::path& file) { staying[file.lexically_relative(folder)] = file; };
  const auto leave_unless_ours = [&](const fs::path& file) {
    if (!owners.ours.contains(file.lexically_relative(folder))) leave(file);
  };
  leave(test.model_path);
  if (const fs::path own = settings_file_of(folder, entries_of(folder));
      !own.empty() && !owners.ours.contains(own.filename())) {
    files.erase("data.json");
    leave(own);
  }
  for (size_t set = 0; set < goldens.size(); ++set) {
    const DataSet& data = test.data_sets[set];
    require(fs::is_directory(folder / data.name), "only data sets that are folders can be refreshed in place: choose ",
            "another --out");
    check_same_outputs(test, data, goldens[set], owners);
    std::ranges::for_each(data.inputs, leave);
    std::ranges::for_each(data.outputs, leave_unless_ours);
  }

  std::set<std::string> kept;
  for (const auto& [path, file] : staying) {
    files.erase(path);
    if (owners.ours.erase(path) == 0) kept.insert(path);
  }
  add_provenance(goldens, settings, files, staying, kept);
  update_case_folder(folder, owners.ours, files);
}

void refresh_json_cases(const fs::path& folder, const FileSet& files) {
  CaseOwners owners = CaseOwners::of(folder);
  for (const auto& [path, content] : files) {
    if (owners.claimed.contains(path)) owners.ours.insert(path);
  }
  update_case_folder(folder, owners.ours, files);
}

}  // namespace assay
