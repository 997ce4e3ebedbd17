#include "conformance/goldens/jobs/make_goldens.h"

#include <onnx/onnx_pb.h>

#include "conformance/goldens/case_files.h"
#include "conformance/goldens/external_files.h"
#include "conformance/goldens/formats/c_program.h"
#include "conformance/goldens/formats/filled_json.h"
#include "conformance/goldens/formats/npz.h"
#include "conformance/goldens/json_cases/from_model.h"
#include "conformance/goldens/json_cases/json_case.h"
#include "conformance/goldens/provenance.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "support/folder_lock.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void check_options(const GoldenOptions& options) {
  const bool is_c = options.format == GoldenFormat::kC;
  require(!options.settings.intermediates || (!is_c && options.format != GoldenFormat::kJson),
          "--intermediates needs --format onnx or npz");
  require(!options.settings.unrounded || !is_c, "--unrounded needs --format onnx, npz or json");
  check_c_function_name(options.c_function);
}

// Stored inputs go by position, which cannot single out one that has a default. So a given value becomes the default.
void replace_defaults(Subject& subject) {
  for (onnx::TensorProto& initializer : *subject.model->mutable_graph()->mutable_initializer()) {
    const auto given = subject.feeds.find(initializer.name());
    if (given == subject.feeds.end()) continue;
    const ValueType& type = std::ranges::find(subject.outline.inputs, given->first, &ValueInfo::name)->type;
    require(type.admits(given->second), subject.model_path.native(), ": input '", given->first, "' is ", given->second,
            ", but must be ", type);
    initializer.Clear();
    tensor_to_proto(given->second.tensor(), initializer);
    initializer.set_name(given->first);
    subject.feeds.erase(given);
  }
}

class Maker {
 public:
  explicit Maker(const GoldenOptions& options) : options_(options), settings_(options.settings) {
    settings_.seed = options.source.subject.seed;
  }

  MadeGoldens make_all() {
    std::vector<Source> sources = find_sources(options_.source, made_.failures);
    drop_earlier_goldens(sources, options_.source.subject.path, options_.out);
    if (options_.format != GoldenFormat::kJson) sources = split_json_files(sources);
    const std::vector<std::string> names = folder_names(sources);
    const FolderLock lock(options_.out);
    restore_displaced_cases(options_.out);
    check_sources_survive(sources, names, options_.out);
    for (const std::string& name : names) check_may_write(options_.out / name, options_.force);
    for (size_t i = 0; i < sources.size() && !made_.interrupted; ++i) {
      const absl::Status status = guarded([&] { make(sources[i], options_.out / names[i]); });
      made_.interrupted = !status.ok() && settings_.is_interrupted();
      if (!status.ok() && !made_.interrupted) made_.failures.emplace_back(status.message());
    }
    return made_;
  }

 private:
  void make(const Source& source, const fs::path& folder) {
    settings_.throw_if_interrupted();
    if (source.kind == Source::Kind::kJsonFile) return write_json(*source.file, folder);
    if (source.kind == Source::Kind::kJsonCase) {
      return at_place(source.place(), [&] {
        const JsonCase test = JsonCase::read(*source.file, source.index);
        write(test.subject, {test.compute(settings_)}, folder);
      });
    }
    const std::vector<Subject> subjects = source.kind == Source::Kind::kModel ? open_model() : open_case(source);
    if (subjects.empty()) return;
    if (options_.format == GoldenFormat::kJson) return write_json(json_cases_from_model(subjects), folder);
    std::vector<Golden> goldens;
    goldens.reserve(subjects.size());
    for (const Subject& subject : subjects) goldens.push_back(compute_golden(subject, settings_));
    at_place(source.place(), [&] { write(subjects.front(), goldens, folder); });
  }

  std::vector<Subject> open_model() {
    SubjectOptions subject_options = options_.source.subject;
    subject_options.seed = settings_.seed = settings_.seed.value_or(0);
    Subject subject = Subject::open(subject_options);
    replace_defaults(subject);
    return {subject};
  }

  std::vector<Subject> open_case(const Source& source) {
    const Case test = Case::open({source.name, source.group, source.path});
    if (!test.settings.expect_error) return subjects_of(test);
    made_.notes.push_back(text(source.name, ": left out, as it expects an error"));
    return {};
  }

  FileSet value_files(const Subject& subject, const std::vector<Golden>& goldens, const std::string& name) const {
    if (options_.format == GoldenFormat::kOnnx) return data_set_files(goldens);
    FileSet files;
    for (size_t set = 0; set < goldens.size(); ++set) {
      if (options_.format == GoldenFormat::kNpz) {
        files[text("data_set_", set, ".npz")] = serialize_npz(goldens[set]);
        continue;
      }
      require(goldens[set].inputs.size() <= subject.outline.required_inputs.size(),
              "it feeds an input that has an initializer, which compiled C takes as a constant");
      files[set == 0 ? "check.c" : text("check_", set, ".c")] = c_program(goldens[set], name, options_.c_function);
    }
    return files;
  }

  void write(const Subject& subject, const std::vector<Golden>& goldens, const fs::path& folder) {
    FileSet files = value_files(subject, goldens, folder.filename());
    add_model(subject, goldens, files);
    const FileCopies copies = external_files(subject);
    add_provenance(goldens, settings_, files, copies);
    write_case_folder(folder, files, options_.force, copies);
    ++made_.cases;
    for (const Golden& golden : goldens) {
      for (const Note& note : golden.notes) made_.notes.push_back(text(folder.filename().native(), ": ", note));
    }
  }

  void write_json(const JsonCaseFile& file, const fs::path& folder) {
    const size_t failed_before = made_.failures.size();
    const FileSet files = filled_json_files(file, settings_, made_.failures);
    if (files.empty()) return;
    write_case_folder(folder, files, options_.force);
    made_.cases += file.case_names().size() - (made_.failures.size() - failed_before);
  }

  const GoldenOptions& options_;
  GoldenSettings settings_;
  MadeGoldens made_;
};

}  // namespace

absl::StatusOr<MadeGoldens> make_goldens(const GoldenOptions& options) {
  return guarded([&] {
    check_options(options);
    return Maker(options).make_all();
  });
}

}  // namespace assay
