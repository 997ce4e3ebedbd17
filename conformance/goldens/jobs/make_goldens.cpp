#include "conformance/goldens/jobs/make_goldens.h"

#include <onnx/onnx_pb.h>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "conformance/goldens/case_files.h"
#include "conformance/goldens/case_owners.h"
#include "conformance/goldens/external_files.h"
#include "conformance/goldens/formats/c_program.h"
#include "conformance/goldens/formats/filled_json.h"
#include "conformance/goldens/formats/npz.h"
#include "conformance/goldens/jobs/refresh.h"
#include "conformance/goldens/json_cases/from_model.h"
#include "conformance/goldens/json_cases/json_case.h"
#include "conformance/goldens/provenance.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "support/folder_lock.h"
#include "support/unfinished_suite.h"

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

// As opposed to a source that is broken, which no second run would mend.
bool is_write_failure(const absl::Status& status) {
  return absl::StrContains(status.message(), ": cannot write: ") ||
         absl::StrContains(status.message(), ": cannot make a scratch folder");
}

std::string describe_demand(const Golden& golden, const Demand& demand, GoldenFormat format) {
  if (demand.judged() == 0)
    return "unjudged: its outputs are unspecified or dominated by rounding error, so it cannot show that a backend is "
           "correct";
  std::string line = demand.judged() == 1 ? "judges every output element"
                                          : absl::StrFormat("judges %d of %d output elements (%.1f%%)", demand.demanded,
                                                            demand.elements, std::floor(1000 * demand.judged()) / 10);
  if (const double alone = golden.smallest_caught_error(false); alone < HUGE_VAL) {
    line += absl::StrFormat(", and catches a relative error of about %.1e in one element", alone);
    const bool tests_mean_square = format == GoldenFormat::kOnnx || format == GoldenFormat::kC;
    if (const double shared = golden.smallest_caught_error(true); tests_mean_square && shared < 0.9 * alone)
      line += absl::StrFormat(" or %.1e in all", shared);
  }
  if (golden.bounds.readings.size() == 1) return line;
  line += text("; any of ", golden.bounds.readings.size(), " readings passes");
  if (golden.bounds.overflows.empty()) return line;
  return text(line, "; the first overflow is at ", golden.bounds.overflows.front().node);
}

class Maker {
 public:
  explicit Maker(const GoldenOptions& options) : options_(options), settings_(options.settings) {
    settings_.seed = options.source.subject.seed;
  }

  MadeGoldens make_all() {
    std::vector<Source> sources = find_sources(options_.source, made_.failures, options_.out);
    drop_earlier_goldens(sources, options_.source.subject.path, options_.out);
    if (options_.format != GoldenFormat::kJson) sources = split_json_files(sources);
    const std::vector<std::string> names = folder_names(sources);
    const FolderLock lock(options_.out);
    restore_displaced_cases(options_.out);
    check_sources_survive(sources, names, options_.out);
    for (size_t i = 0; i < sources.size(); ++i) {
      if (!is_refreshed(sources[i], options_.out / names[i])) check_may_write(options_.out / names[i], options_.force);
    }
    UnfinishedSuite suite(options_.out, {names.begin(), names.end()});
    bool has_write_failed = false;
    for (size_t i = 0; i < sources.size() && !made_.interrupted; ++i) {
      const absl::Status status = guarded([&] { make(sources[i], options_.out / names[i]); });
      made_.interrupted = !status.ok() && settings_.is_interrupted();
      if (!status.ok() && !made_.interrupted) made_.failures.push_back(status);
      has_write_failed |= !status.ok() && is_write_failure(status);
      // A failed write leaves its draft behind.
      if (!status.ok()) writer_.emplace();
    }
    writer_.reset();
    if (!made_.interrupted && !has_write_failed) suite.finish();
    return made_;
  }

 private:
  // Whether the source is the very case that its golden goes to, with files of the user's in it.
  bool is_refreshed(const Source& source, const fs::path& folder) const {
    const bool is_case = source.kind == Source::Kind::kCase;
    std::error_code absent;
    if ((!is_case && source.kind != Source::Kind::kJsonFile) ||
        !fs::equivalent(is_case ? source.path : fs::absolute(source.path).parent_path(), folder, absent) ||
        CaseOwners::of(folder).is_wholly_ours())
      return false;
    require(!is_case || options_.format == GoldenFormat::kOnnx, folder.native(),
            " holds files that assay did not write, so it cannot change its format: choose another --out");
    require(options_.force, folder.native(), " exists: add --force to refresh it");
    return true;
  }

  void make(const Source& source, const fs::path& folder) {
    settings_.throw_if_interrupted();
    const bool in_place = is_refreshed(source, folder);
    if (source.kind == Source::Kind::kJsonFile) return write_json(*source.file, folder, in_place);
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
    if (!in_place) return at_place(source.place(), [&] { write(subjects.front(), goldens, folder); });
    const Case test = Case::open({source.name, source.group, source.path});
    at_place(source.place(), [&] { refresh_case(test, subjects.front(), goldens, settings_); });
    count_written(goldens, folder);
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
    writer_->write(folder, files, options_.force, copies);
    count_written(goldens, folder);
  }

  void count_written(const std::vector<Golden>& goldens, const fs::path& folder) {
    ++made_.cases;
    WrittenGolden& written = made_.written.emplace_back(folder);
    for (const Golden& golden : goldens) {
      const Demand demand =
          options_.format == GoldenFormat::kOnnx ? demand_of(golden.bounds) : demand_on_elements(golden.bounds);
      written.judged = std::min(written.judged.value_or(1), demand.judged());
      written.notes.insert(written.notes.end(), golden.notes.begin(), golden.notes.end());
      for (const Note& note : golden.notes) made_.notes.push_back(text(folder.filename().native(), ": ", note));
      made_.notes.push_back(text(folder.filename().native(), ": ", describe_demand(golden, demand, options_.format)));
    }
  }

  void write_json(const JsonCaseFile& file, const fs::path& folder, bool in_place = false) {
    const size_t failed_before = made_.failures.size();
    const FileSet files = filled_json_files(file, settings_, made_.failures);
    if (files.empty()) return;
    in_place ? refresh_json_cases(folder, files) : write_case_folder(folder, files, options_.force);
    made_.written.push_back({folder});
    made_.cases += file.case_names().size() - (made_.failures.size() - failed_before);
  }

  const GoldenOptions& options_;
  GoldenSettings settings_;
  MadeGoldens made_;
  std::optional<CaseWriter> writer_{std::in_place};
};

}  // namespace

std::string MadeGoldens::json() const {
  Json goldens = Json::array();
  for (const WrittenGolden& golden : written) {
    Json golden_notes = Json::array();
    for (const Note& note : golden.notes)
      golden_notes.push_back(
          {{"kind", std::string(to_string(note.kind))}, {"node", note.node}, {"message", note.message}});
    goldens.push_back({{"name", golden.folder.filename().native()},
                       {"folder", golden.folder.native()},
                       {"judged", golden.judged ? Json(*golden.judged) : Json()},
                       {"notes", golden_notes}});
  }
  return to_line({{"cases", cases}, {"goldens", goldens}});
}

absl::StatusOr<MadeGoldens> make_goldens(const GoldenOptions& options) {
  return guarded([&] {
    check_options(options);
    return Maker(options).make_all();
  });
}

}  // namespace assay
