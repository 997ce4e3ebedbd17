#include "conformance/suites/case_layout.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::set<fs::path> entries_of(const fs::path& folder) {
  std::set<fs::path> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!is_passed_over(entry)) entries.insert(entry);
  }
  return entries;
}

bool has_model_or_settings(const fs::path& folder) {
  return std::ranges::any_of(std::array{"model.onnx", "model.onnxtxt", "data.json"},
                             [&](const char* name) { return is_taken(folder / name); });
}

bool is_archived_set(const fs::path& entry) {
  return absl::StartsWithIgnoreCase(entry.filename().native(), "test_data_") && has_extension(entry, ".npz");
}

// ONNX's runner reads test_data_set* and test_data_*.npz. A case may have such a name too: test_data_setup.
bool is_named_as_data_set(const fs::path& entry) {
  return (absl::StartsWithIgnoreCase(entry.filename().native(), "test_data_set") || is_archived_set(entry)) &&
         !has_model_or_settings(entry);
}

// Outputs that `assay run` has put beside its inputs are no expectation.
bool holds_inputs_and_outputs(const fs::path& folder) {
  return is_taken(folder / "input_0.pb") && is_taken(folder / "output_0.pb") && !is_taken(folder / "run.json");
}

std::vector<fs::path> numbered_files(const std::set<fs::path>& entries, const std::string& prefix) {
  static const LazyRE2 kNumbered = {R"([a-z]+_(\d{1,9})\.pb)"};
  std::map<int, fs::path> found;
  for (const fs::path& file : entries) {
    const std::string name = file.filename();
    if (!absl::StartsWithIgnoreCase(name, prefix) || !(has_extension(file, ".pb") || has_extension(file, ".npy")))
      continue;
    int number = 0;
    if (RE2::FullMatch(name, *kNumbered, &number)) {
      const auto [first, is_new] = found.emplace(number, file);
      require(is_new, file.native(), ": ", first->second.filename().native(), " has the same number");
    } else {
      // A copy for numpy's users may lie beside the file that counts.
      require(has_extension(file, ".npy") && entries.contains(fs::path(file).replace_extension(".pb")), file.native(),
              ": it would not be read: a data set holds ", prefix, "0.pb, ", prefix, "1.pb and so on");
    }
  }
  std::vector<fs::path> files;
  for (const auto& [number, file] : found) {
    require(number == std::ssize(files), file.parent_path().native(), ": ", prefix, files.size(), ".pb is missing");
    files.push_back(file);
  }
  return files;
}

DataSet data_set_at(const fs::path& entry) {
  if (is_archived_set(entry) && !fs::is_directory(entry)) return {.name = entry.filename(), .archive = entry};
  require(fs::is_directory(entry), entry.native(), ": it is named like a data set, but is not a folder");
  const std::set<fs::path> files = entries_of(entry);
  return {entry.filename(), numbered_files(files, "input_"), numbered_files(files, "output_")};
}

int number_of(const DataSet& data) {
  static const LazyRE2 kNumbered = {R"(test_data_set_(\d{1,9}))"};
  int number = 0;
  return RE2::FullMatch(data.name, *kNumbered, &number) ? number : INT_MAX;
}

}  // namespace

bool is_passed_over(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

bool is_case_folder(const fs::path& path) {
  std::error_code unknown;
  return has_model_or_settings(path) ||
         (fs::is_directory(path, unknown) && std::ranges::any_of(entries_of(path), is_named_as_data_set));
}

fs::path model_file_of(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.onnxtxt"}) {
    if (is_taken(folder / name)) return folder / name;
  }
  std::vector<std::string> binary;
  std::vector<std::string> textual;
  for (const fs::path& file : entries_of(folder)) {
    if (fs::is_directory(file)) continue;
    if (has_extension(file, ".onnx")) binary.push_back(file.filename());
    if (is_text_model(file)) textual.push_back(file.filename());
  }
  const std::vector<std::string>& models = binary.empty() ? textual : binary;
  require(models.size() <= 1, folder.native(), ": it has no model.onnx, and any of ", absl::StrJoin(models, ", "),
          " could be meant");
  return folder / (models.empty() ? "model.onnx" : models.front());
}

fs::path settings_file_of(const fs::path& folder) {
  fs::path found;
  for (const fs::path& file : entries_of(folder)) {
    if (!absl::EqualsIgnoreCase(file.filename().native(), "data.json")) continue;
    require(found.empty(), file.native(), ": the case has ", found.filename().native(), " too");
    found = file;
  }
  return found;
}

std::vector<DataSet> data_sets_of(const fs::path& folder) {
  require(!holds_inputs_and_outputs(folder), (folder / "output_0.pb").native(),
          ": it would not be read: inputs and outputs belong in a folder such as test_data_set_0");
  std::vector<DataSet> sets;
  for (const fs::path& entry : entries_of(folder)) {
    // onnxruntime's runner takes a folder of any name.
    if (is_named_as_data_set(entry) || (holds_inputs_and_outputs(entry) && !has_model_or_settings(entry)))
      sets.push_back(data_set_at(entry));
  }
  std::ranges::stable_sort(sets, {}, number_of);
  return sets;
}

}  // namespace assay
