#include "conformance/subjects/subject.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "conformance/suites/npz_file.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/value_files.h"

namespace assay {
namespace {

// The set of that number. Where the sets have other names, or none has the number 0, it counts them.
const DataSet& chosen_set(const Case& test, int number) {
  const auto named = std::ranges::find(test.data_sets, text("test_data_set_", number), &DataSet::name);
  if (named != test.data_sets.end()) return *named;
  const auto is_numbered = [](const DataSet& data) {
    return data.name.starts_with("test_data_set_") && absl::ascii_isdigit(data.name.back());
  };
  require(number >= 0 && number < std::ssize(test.data_sets) && (number == 0 || !is_numbered(test.data_sets[number])),
          test.folder.path.native(), ": it has no data set ", number);
  return test.data_sets[number];
}

const ValueInfo& input_named(const Subject& subject, const std::string& name) {
  const auto input = std::ranges::find(subject.outline.inputs, name, &ValueInfo::name);
  require(input != subject.outline.inputs.end(), subject.model_path.native(), ": the model has no input '", name, "'");
  return *input;
}

void feed_archive(const std::filesystem::path& archive, Subject& subject) {
  for (const auto& [name, array] : read_npz(archive)) {
    const ValueKind kind = at_place(archive.native(), [&] { return input_named(subject, name).type.kind; });
    subject.feeds[name] = kind == ValueKind::kOptional ? Value(Optional{std::make_shared<const Value>(array)}) : array;
  }
}

}  // namespace

Subject Subject::open(const SubjectOptions& options) {
  Subject subject;
  if (std::filesystem::is_directory(options.path)) {
    const Case test = Case::open(case_folder_at(options.path));
    subject = {test.folder.name, test.model_path, test.model ? test.model : read_model_proto(test.model_path),
               test.outline};
    if (!test.data_sets.empty() || options.data_set != 0)
      subject.feeds = test.read_inputs(chosen_set(test, options.data_set));
  } else {
    subject = {options.path.stem(), options.path, read_model_proto(options.path)};
    subject.outline = at_place(options.path.native(), [&] { return outline_of(*subject.model); });
  }

  const std::string& file = subject.model_path.native();
  for (const auto& [name, path] : options.inputs) {
    if (name.empty()) {
      feed_archive(path, subject);
      continue;
    }
    require(!has_extension(path, ".npz"), path.native(),
            ": the arrays in a .npz file are already named, so write --input ", path.native());
    subject.feeds[name] = value_or_throw(read_value(path, input_named(subject, name).type.kind));
  }
  if (options.seed) {
    subject.guessed_dimensions = at_place(
        file, [&] { return add_seeded_inputs(*subject.model, *options.seed, options.dimensions, subject.feeds); });
  }
  for (const auto& [name, type] : subject.outline.required_inputs) {
    require(subject.feeds.contains(name) || type.kind == ValueKind::kOptional, file, ": input '", name, "' (", type,
            ") is missing: give --input ", name, "=FILE, or --seed N for random values");
  }
  return subject;
}

std::filesystem::path Subject::folder() const {
  return model_path.empty() ? model_path : std::filesystem::absolute(model_path).parent_path();
}

void Subject::rethrow_explained() const {
  const absl::Status status = current_exception_status();
  if (guessed_dimensions.empty() || !absl::IsInvalidArgument(status)) rethrow_at(model_path.native());
  invalid(model_path.native(), ": ", status.message(), ". The seeded inputs have size 1 for '",
          absl::StrJoin(guessed_dimensions, "', '"), "': give another with --dim \"NAME=SIZE\"");
}

Model Subject::load(const LoadOptions& options) const {
  return at_place(model_path.native(), [&] { return value_or_throw(Model::from_proto(model, options, folder())); });
}

std::vector<NamedFeeds> input_sets_of(const Subject& subject, const SubjectOptions& options) {
  if (!options.every_data_set || !options.inputs.empty() || !std::filesystem::is_directory(options.path))
    return {{"", subject.feeds}};
  const Case test = Case::open(case_folder_at(options.path));
  if (test.data_sets.size() < 2) return {{"", subject.feeds}};
  std::vector<NamedFeeds> sets;
  for (const DataSet& data : test.data_sets) {
    Feeds& feeds = sets.emplace_back(data.name, test.read_inputs(data)).feeds;
    if (options.seed) add_seeded_inputs(*subject.model, *options.seed, options.dimensions, feeds);
    test.check_complete(data, feeds);
  }
  return sets;
}

}  // namespace assay
