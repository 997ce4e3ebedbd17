#include "conformance/suites/case_layout.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <map>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 3> kMarksOfACase = {"model.onnx", "model.onnxtxt", "data.json"};

bool is_hidden(std::string_view name) { return name.starts_with('.') || name == "__MACOSX"; }

bool holds(const FolderEntries& entries, std::string_view name) {
  return std::ranges::binary_search(entries, name, std::less<>(), &FolderEntry::name);
}

bool has_model_or_settings_at(const fs::path& folder) {
  return std::ranges::any_of(kMarksOfACase, [&](std::string_view name) { return is_taken(folder / name); });
}

bool is_archived_set(std::string_view name) {
  return absl::StartsWithIgnoreCase(name, "test_data_") && absl::EndsWithIgnoreCase(name, ".npz");
}

// ONNX's runner reads test_data_set* and test_data_*.npz. A case may have such a name too: test_data_setup.
bool is_named_as_data_set(std::string_view name) {
  return absl::StartsWithIgnoreCase(name, "test_data_set") || is_archived_set(name);
}

// Outputs that `assay run` has put beside its inputs are no expectation.
bool holds_inputs_and_outputs(const FolderEntries& entries) {
  return holds(entries, "input_0.pb") && holds(entries, "output_0.pb") && !holds(entries, "run.json");
}

std::vector<fs::path> numbered_files(const fs::path& folder, const FolderEntries& entries, const std::string& prefix) {
  static const LazyRE2 kNumbered = {R"([a-z]+_(\d{1,9})\.pb)"};
  std::map<int, std::string_view> found;
  for (const FolderEntry& entry : entries) {
    const std::string& name = entry.name;
    const bool is_npy = absl::EndsWithIgnoreCase(name, ".npy");
    if (!absl::StartsWithIgnoreCase(name, prefix) || !(is_npy || absl::EndsWithIgnoreCase(name, ".pb"))) continue;
    int number = 0;
    if (RE2::FullMatch(name, *kNumbered, &number)) {
      const auto [first, is_new] = found.emplace(number, name);
      if (!is_new) invalid((folder / name).native(), ": ", first->second, " has the same number");
    } else {
      // A copy for numpy's users may lie beside the file that counts.
      require(is_npy && holds(entries, fs::path(name).replace_extension(".pb").native()), (folder / name).native(),
              ": it would not be read: a data set holds ", prefix, "0.pb, ", prefix, "1.pb and so on",
              is_npy ? "; convert the array with onnx.numpy_helper.from_array" : "");
    }
  }
  std::vector<fs::path> files;
  for (const auto& [number, name] : found) {
    require(number == std::ssize(files), folder.native(), ": ", prefix, files.size(), ".pb is missing");
    files.push_back(folder / name);
  }
  return files;
}

std::optional<DataSet> data_set_at(const fs::path& folder, const FolderEntry& entry) {
  const bool is_named = is_named_as_data_set(entry.name);
  if (entry.is_plain_file && !is_named) return std::nullopt;
  const fs::path path = folder / entry.name;
  if (std::error_code unknown; !entry.is_plain_folder && !fs::is_directory(path, unknown)) {
    if (is_archived_set(entry.name)) return DataSet{.name = entry.name, .archive = path};
    require(!is_named, path.native(), ": it is named like a data set, but is not a folder");
    return std::nullopt;
  }
  const FolderEntries files = entries_of(path);
  // onnxruntime's runner takes a folder of any name.
  if (has_model_or_settings(files) || !(is_named || holds_inputs_and_outputs(files))) return std::nullopt;
  for (const FolderEntry& below : files) {
    if (std::error_code unknown; below.is_plain_file || !fs::is_directory(path / below.name, unknown)) continue;
    const FolderEntries inner = entries_of(path / below.name);
    require(!holds_inputs_and_outputs(inner) || has_model_or_settings(inner), (path / below.name).native(),
            ": it would not be read: a data set belongs in the case's own folder");
  }
  return DataSet{entry.name, numbered_files(path, files, "input_"), numbered_files(path, files, "output_")};
}

int number_of(const DataSet& data) {
  static const LazyRE2 kNumbered = {R"(test_data_set_(\d{1,9}))"};
  int number = 0;
  return RE2::FullMatch(data.name, *kNumbered, &number) ? number : INT_MAX;
}

}  // namespace

FolderEntries entries_of(const fs::path& folder) {
  FolderEntries entries = list_folder(folder);
  std::erase_if(entries, [](const FolderEntry& entry) { return is_hidden(entry.name); });
  return entries;
}

bool has_model_or_settings(const FolderEntries& entries) {
  return std::ranges::any_of(kMarksOfACase, [&](std::string_view name) { return holds(entries, name); });
}

bool is_passed_over(const fs::path& path) { return is_hidden(path.filename().native()); }

bool is_case_folder(const fs::path& path) {
  if (has_model_or_settings_at(path)) return true;
  std::error_code unknown;
  if (!fs::is_directory(path, unknown)) return false;
  const FolderEntries entries = entries_of(path);
  const bool has_model = std::ranges::any_of(
      entries, [](const FolderEntry& entry) { return absl::EndsWithIgnoreCase(entry.name, ".onnx"); });
  return std::ranges::any_of(entries, [&](const FolderEntry& entry) {
    if (is_named_as_data_set(entry.name)) return !has_model_or_settings_at(path / entry.name);
    // Beside a model, a data set may have any name.
    return has_model && !entry.is_plain_file && fs::is_directory(path / entry.name, unknown) &&
           holds_inputs_and_outputs(entries_of(path / entry.name)) && !has_model_or_settings_at(path / entry.name);
  });
}

fs::path model_file_of(const fs::path& folder) {
  for (const char* name : {"model.onnx", "model.onnxtxt"}) {
    if (is_taken(folder / name)) return folder / name;
  }
  std::vector<std::string> binary;
  std::vector<std::string> textual;
  for (const FolderEntry& entry : entries_of(folder)) {
    const fs::path file = folder / entry.name;
    if (std::error_code unknown; fs::is_directory(file, unknown)) continue;
    if (has_extension(file, ".onnx")) binary.push_back(file.filename());
    if (is_text_model(file)) textual.push_back(file.filename());
  }
  const std::vector<std::string>& models = binary.empty() ? textual : binary;
  require(models.size() <= 1, folder.native(),
          ": it has no model.onnx, and several other models: ", absl::StrJoin(models, ", "),
          "; rename one of them to model.onnx");
  return folder / (models.empty() ? "model.onnx" : models.front());
}

fs::path settings_file_of(const fs::path& folder, const FolderEntries& entries) {
  fs::path found;
  for (const FolderEntry& entry : entries) {
    if (!absl::EqualsIgnoreCase(entry.name, "data.json")) continue;
    const fs::path file = folder / entry.name;
    require(found.empty(), file.native(), ": the case has ", found.filename().native(), " too");
    found = file;
  }
  return found;
}

std::vector<DataSet> data_sets_of(const fs::path& folder, const FolderEntries& entries) {
  require(!holds_inputs_and_outputs(entries), folder.native(),
          "/output_0.pb: it would not be read: inputs and outputs belong in a folder such as test_data_set_0");
  std::vector<DataSet> sets;
  for (const FolderEntry& entry : entries) {
    if (std::optional<DataSet> data = data_set_at(folder, entry)) sets.push_back(*std::move(data));
  }
  std::ranges::stable_sort(sets, {}, number_of);
  return sets;
}

}  // namespace assay
