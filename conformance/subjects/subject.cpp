#include "conformance/subjects/subject.h"

#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/value_files.h"

namespace assay {

Subject Subject::open(const SubjectOptions& options) {
  Subject subject;
  if (std::filesystem::is_directory(options.path)) {
    const Case test = Case::open(case_folder_at(options.path));
    subject = {test.folder.name, test.model_path, test.model ? test.model : read_model_proto(test.model_path),
               test.outline};
    require(options.data_set == 0 || (options.data_set > 0 && options.data_set < std::ssize(test.data_sets)),
            options.path.native(), ": it has no data set ", options.data_set);
    if (!test.data_sets.empty()) subject.feeds = test.read_inputs(test.data_sets[options.data_set]);
  } else {
    subject = {options.path.stem(), options.path, read_model_proto(options.path)};
    subject.outline = at_place(options.path.native(), [&] { return outline_of(*subject.model); });
  }

  const std::string& file = subject.model_path.native();
  for (const auto& [name, path] : options.inputs) {
    const auto input = std::ranges::find(subject.outline.inputs, name, &ValueInfo::name);
    require(input != subject.outline.inputs.end(), file, ": the model has no input '", name, "'");
    subject.feeds[name] = value_or_throw(read_value(path, input->type.kind));
  }
  if (options.seed)
    at_place(file, [&] { add_seeded_inputs(*subject.model, *options.seed, options.dimensions, subject.feeds); });
  for (const auto& [name, type] : subject.outline.required_inputs) {
    require(subject.feeds.contains(name) || type.kind == ValueKind::kOptional, file, ": input '", name, "' (", type,
            ") is missing: give --input ", name, "=FILE, or --seed N for random values");
  }
  return subject;
}

std::filesystem::path Subject::folder() const {
  return model_path.empty() ? model_path : std::filesystem::absolute(model_path).parent_path();
}

Model Subject::load(const LoadOptions& options) const {
  return at_place(model_path.native(), [&] { return value_or_throw(Model::from_proto(model, options, folder())); });
}

}  // namespace assay
