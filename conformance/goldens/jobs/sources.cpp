#include "conformance/goldens/jobs/sources.h"

#include <set>

#include "conformance/goldens/case_folder.h"
#include "conformance/suites/golden_format.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "support/files.h"
#include "support/unfinished_suite.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

struct FolderContent {
  std::set<fs::path> json_files;
  bool has_cases = false;
};

FolderContent look_through(const fs::path& folder, const fs::path& out) {
  FolderContent content{.has_cases = is_case_folder(folder)};
  if (content.has_cases) return content;
  refuse_unfinished(folder, out);
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const bool is_hidden = is_passed_over(*entry);
    const bool is_case = !is_hidden && is_case_folder(*entry);
    if (is_hidden || is_case) entry.disable_recursion_pending();
    content.has_cases |= is_case;
    if (entry->path().filename() == kUnfinishedFile) refuse_unfinished(entry->path().parent_path(), out);
    if (is_json_case_file(*entry)) content.json_files.insert(*entry);
  }
  return content;
}

// The entry of `folder` that is or holds `path`: "." for the folder itself, and empty where `path` lies outside it.
std::string entry_holding(const fs::path& path, const fs::path& folder) {
  // A link counts where it lies, not where it leads.
  const fs::path place = fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename();
  const fs::path relative = place.lexically_normal().lexically_relative(fs::weakly_canonical(fs::absolute(folder)));
  return stays_inside(relative) ? *relative.begin() : "";
}

}  // namespace

std::string Source::place() const {
  return kind == Kind::kJsonCase ? text(path.native(), ": case '", name, "'") : path.native();
}

std::vector<Source> find_sources(const SourceOptions& options, std::vector<absl::Status>& failures,
                                 const fs::path& out) {
  const fs::path& path = options.subject.path;
  const bool is_folder = fs::is_directory(path);
  const bool is_model = !is_folder && (!has_extension(path, ".json") || is_text_model(path));
  require(is_model || (options.subject.inputs.empty() && options.subject.dimensions.empty()), path.native(),
          ": --input and --dim are for a model file; cases have their own inputs");
  const FolderContent content = is_folder  ? look_through(path, out)
                                : is_model ? FolderContent{}
                                           : FolderContent{{path}};
  require(!content.json_files.empty() || (options.op.name.empty() && options.op.opset == 0), path.native(),
          ": --op and --opset are for JSON case files");
  if (is_model) return {{Source::Kind::kModel, path.stem(), "", path}};

  std::vector<Source> sources;
  if (content.has_cases || content.json_files.empty()) {
    for (const CaseFolder& test : find_cases({path}, out))
      sources.push_back({Source::Kind::kCase, test.name, test.group, test.path});
  }
  for (const fs::path& json : content.json_files) {
    try {
      refuse_newer_golden(json.parent_path());
      const auto file = std::make_shared<const JsonCaseFile>(JsonCaseFile::read(json, options.op));
      sources.push_back({Source::Kind::kJsonFile, file->operator_name(), "", json, file});
    } catch (...) {
      if (!is_folder) throw;
      failures.push_back(current_exception_status());
    }
  }
  return sources;
}

std::vector<Source> split_json_files(const std::vector<Source>& sources) {
  std::vector<Source> split;
  for (const Source& source : sources) {
    if (source.kind != Source::Kind::kJsonFile) {
      split.push_back(source);
      continue;
    }
    const std::string op = source.name.substr(source.name.rfind('.') + 1);
    int index = 0;
    for (const std::string& name : source.file->case_names())
      split.push_back({Source::Kind::kJsonCase, name, op, source.path, source.file, index++});
  }
  return split;
}

std::vector<std::string> folder_names(const std::vector<Source>& sources) {
  std::map<std::string, std::set<std::string>> groups;
  for (const Source& source : sources) groups[plain_file_name(source.name)].insert(source.group);
  std::vector<std::string> names;
  for (const Source& source : sources) {
    const std::string plain = plain_file_name(source.name);
    names.push_back(groups[plain].size() > 1 ? plain_file_name(text(source.group, "_", plain)) : plain);
  }

  // A folder of one of these names would make the suite itself look like a case.
  std::map<std::string, int> uses = {{"model.onnx", 1}, {"model.onnxtxt", 1}, {"data.json", 1}, {"test_data_set_0", 1}};
  std::set<std::string> taken(names.begin(), names.end());
  for (std::string& name : names) {
    int& count = uses[name];
    if (++count == 1) continue;
    while (!taken.insert(text(name, "_", count)).second) ++count;
    name = text(name, "_", count);
  }
  return names;
}

void drop_earlier_goldens(std::vector<Source>& sources, const fs::path& searched, const fs::path& out) {
  const std::string entry = entry_holding(out, searched);
  if (entry.empty() || entry == ".") return;
  std::erase_if(sources, [&](const Source& source) {
    const fs::path folder = source.kind == Source::Kind::kCase ? source.path : source.path.parent_path();
    return !entry_holding(folder, out).empty() && fs::exists(folder / kProvenanceFile);
  });
  require(!sources.empty(), searched.native(), ": it contains no cases other than the goldens in ", out.native());
}

void check_sources_survive(const std::vector<Source>& sources, const std::vector<std::string>& names,
                           const fs::path& out) {
  const std::set<std::string> written(names.begin(), names.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    const Source& source = sources[i];
    const std::string name = entry_holding(source.path, out);
    if (!written.contains(name)) continue;
    const fs::path folder = out / name;
    const bool is_whole_folder = source.kind == Source::Kind::kCase
                                     ? fs::equivalent(source.path, folder)
                                     : source.kind != Source::Kind::kJsonCase && fs::exists(folder / kProvenanceFile);
    require(name == names[i] && is_whole_folder, folder.native(), " would be replaced, but it contains the source ",
            source.path.native(), ": choose another --out");
  }
}

std::vector<Subject> subjects_of(const Case& test) {
  require(!test.data_sets.empty(), test.folder.path.native(),
          ": it has no test_data_set_0; for random inputs, give the path of ", test.model_path.filename().native(),
          " instead of the folder");
  std::vector<Subject> subjects;
  subjects.reserve(test.data_sets.size());
  for (const DataSet& data : test.data_sets) {
    subjects.push_back({test.folder.name, test.model_path, test.model, test.outline, test.read_inputs(data)});
    test.check_complete(data, subjects.back().feeds);
  }
  return subjects;
}

}  // namespace assay
