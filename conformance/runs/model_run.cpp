#include "conformance/runs/model_run.h"

#include <chrono>
#include <set>

#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/precision.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/folder_lock.h"
#include "support/own_files.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

std::string output_file(size_t i) { return text("output_", i, ".pb"); }

// The files that the folder's run.json lists, and that are still as that run wrote them.
std::set<fs::path> earlier_outputs(const fs::path& folder) {
  if (!is_own_file(folder / "run.json")) return {};
  const Json outputs = guarded([&] { return read_json(folder / "run.json").at("outputs"); }).value_or(Json::array());
  std::set<fs::path> files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const fs::path file = folder / output_file(i);
    // The first release recorded no digest.
    if (fs::is_regular_file(fs::symlink_status(file)) &&
        (!outputs[i].contains("sha256") || outputs[i]["sha256"] == value_or_throw(sha256_of_file(file))))
      files.insert(file);
  }
  return files;
}

void write_run(const ModelRunOptions& options, const ModelRun& run) {
  const FolderLock lock(options.out);
  Json json = {{"format", 1},
               {"assay_version", assay_version()},
               {"precision", precision_name(options.run.precision)},
               {"threads", thread_count()},
               {"instruction_set", to_string(instruction_set())},
               {"run_seconds", run.seconds},
               {"outputs", Json::array()},
               {"notes", Json::array()}};
  throw_if_error(check_may_replace(options.out / "run.json"));
  std::set<fs::path> outdated = earlier_outputs(options.out);
  FileContents files;
  for (size_t i = 0; i < run.names.size(); ++i) {
    const fs::path file = options.out / output_file(i);
    std::string content = value_or_throw(serialize_value(run.result.outputs[i], run.names[i]));
    const std::string digest = sha256(content);
    json["outputs"].push_back(
        {{"name", run.names[i]}, {"file", output_file(i)}, {"value", text(run.result.outputs[i])}, {"sha256", digest}});
    if (outdated.erase(file) == 0) {
      // A run that was killed may have left this very content.
      if (fs::is_regular_file(file) && sha256_of_file(file).value_or("") == digest) continue;
      throw_if_error(check_may_replace(file));
    }
    files.emplace_back(file, std::move(content));
  }
  for (const Note& note : run.result.notes)
    json["notes"].push_back({{"kind", to_string(note.kind)}, {"node", note.node}, {"message", note.message}});
  // None is replaced until all are written, and run.json is the last to arrive.
  files.emplace_back(options.out / "run.json", to_text(json));
  throw_if_error(write_files(files));
  for (const fs::path& file : outdated) fs::remove(file);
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
      run.result = subject.explaining_errors([&] { return value_or_throw(model.run(subject.feeds, options.run)); });
      run.seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
    }
    if (!options.out.empty()) write_run(options, run);
    return run;
  });
}

}  // namespace assay
