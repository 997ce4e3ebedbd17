#include "conformance/runs/model_run.h"

#include <chrono>

#include "conformance/installation.h"
#include "conformance/json.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"
#include "support/folder_lock.h"

namespace assay {
namespace {

void write_run(const ModelRunOptions& options, const ModelRun& run) {
  const FolderLock lock(options.out);
  Json json = {{"format", 1},
               {"assay_version", assay_version()},
               {"precision", options.run.precision == Precision::kDouble ? "double" : "declared"},
               {"threads", thread_count()},
               {"instruction_set", to_string(instruction_set())},
               {"run_seconds", run.seconds},
               {"outputs", Json::array()},
               {"notes", Json::array()}};
  const auto file_of = [](size_t i) { return text("output_", i, ".pb"); };
  // run.json is the first to leave and the last to arrive, so that it marks the outputs of one whole run.
  if (std::filesystem::remove(options.out / "run.json")) {
    for (size_t i = run.names.size(); std::filesystem::remove(options.out / file_of(i));) ++i;
  }
  for (size_t i = 0; i < run.names.size(); ++i) {
    throw_if_error(write_value(options.out / file_of(i), run.result.outputs[i], run.names[i]));
    json["outputs"].push_back({{"name", run.names[i]}, {"file", file_of(i)}, {"value", text(run.result.outputs[i])}});
  }
  for (const Note& note : run.result.notes)
    json["notes"].push_back({{"kind", to_string(note.kind)}, {"node", note.node}, {"message", note.message}});
  write_json(options.out / "run.json", json);
}

}  // namespace

absl::StatusOr<ModelRun> run_model(const ModelRunOptions& options) {
  return guarded([&] {
    const Subject subject = Subject::open(options.subject);
    const Model model = subject.load(options.load);
    ModelRun run{options.run.outputs};
    for (size_t i = 0; i < model.outputs().size() && options.run.outputs.empty(); ++i)
      run.names.push_back(model.outputs()[i].name);
    for (int i = 0; i < std::max(options.repeat, 1); ++i) {
      run.result = {};
      const auto started = std::chrono::steady_clock::now();
      run.result =
          at_place(subject.model_path.native(), [&] { return value_or_throw(model.run(subject.feeds, options.run)); });
      run.seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
    }
    if (!options.out.empty()) write_run(options, run);
    return run;
  });
}

}  // namespace assay
