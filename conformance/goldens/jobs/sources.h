#pragma once

#include "conformance/goldens/json_cases/case_file.h"
#include "conformance/subjects/subject.h"

namespace assay {

struct SourceOptions {
  SubjectOptions subject;  // its path is a model, a case, a suite, a JSON case file or a folder of such files
  OperatorChoice op;       // for JSON case files
};

// What one golden is made from.
struct Source {
  enum class Kind { kModel, kCase, kJsonCase, kJsonFile };

  // The file or folder, and the case within it.
  std::string place() const;

  Kind kind;
  std::string name;
  std::string group;  // the operator or folder that tells it from another of the same name
  std::filesystem::path path;
  std::shared_ptr<const JsonCaseFile> file;
  int index = 0;  // of a JSON case
};

// A JSON file that cannot be read adds to `failures`. The suite in `out` may be unfinished.
std::vector<Source> find_sources(const SourceOptions& options, std::vector<absl::Status>& failures,
                                 const std::filesystem::path& out = {});
// With each JSON file replaced by its cases.
std::vector<Source> split_json_files(const std::vector<Source>& sources);
// A plain and distinct folder name for each.
std::vector<std::string> folder_names(const std::vector<Source>& sources);

// Where `out` lies below the folder that was searched, what it holds is an earlier run's work, and no source.
void drop_earlier_goldens(std::vector<Source>& sources, const std::filesystem::path& searched,
                          const std::filesystem::path& out);
// Refuses to let a golden's folder, `out`/name, take the place of a source, unless it is the same case anew.
void check_sources_survive(const std::vector<Source>& sources, const std::vector<std::string>& names,
                           const std::filesystem::path& out);

// The case's model with the inputs of each of its data sets.
std::vector<Subject> subjects_of(const Case& test);

}  // namespace assay
