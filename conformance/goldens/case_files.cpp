#include "conformance/goldens/case_files.h"

#include <fcntl.h>
#include <onnx/onnx_pb.h>

#include <cstdio>
#include <cstring>

#include "conformance/comparison/bounded.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "interpreter/status.h"
#include "interpreter/value_files.h"
#include "support/digest.h"
#include "support/files.h"
#include "support/scratch_folder.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

void add_values(const NamedValues& values, const std::string& prefix, FileSet& files) {
  for (size_t i = 0; i < values.size(); ++i)
    files[text(prefix, i, ".pb")] = value_or_throw(serialize_value(values[i].second, values[i].first));
}

}  // namespace

FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings) {
  FileSet files = {{"model.onnx", subject.model->SerializeAsString()}};
  Json data = {{"rtol", 0.0}, {"atol", 0.0}, {"compare", "bound"}};
  for (size_t set = 0; set < goldens.size(); ++set) {
    const Golden& golden = goldens[set];
    const std::string folder = text("test_data_set_", set, "/");
    add_values(golden.inputs, folder + "input_", files);
    add_values(golden.outputs, folder + "output_", files);
    add_values(golden.unrounded, folder + "unrounded_", files);
    add_values(golden.intermediates, folder + "intermediates/value_", files);
    for (size_t i = 0; i < golden.outputs.size(); ++i) {
      const BoundedOutput& bound = golden.bounds.outputs[i];
      if (bound.allowance.kind == Allowance::Kind::kExact || bound.exact.kind() != ValueKind::kTensor) continue;
      files[text(folder, "bound_", i, ".pb")] =
          value_or_throw(serialize_value(absolute_tolerance(bound), golden.outputs[i].first));
    }
    const Tolerance tolerance = golden.plain_tolerance();
    data["rtol"] = std::max(data["rtol"].get<double>(), tolerance.rtol);
    data["atol"] = std::max(data["atol"].get<double>(), tolerance.atol);
  }
  files["data.json"] = to_text(data);
  add_provenance(goldens, settings, files);
  return files;
}

void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files) {
  Json json = {{"format", kGoldenFormat},
               {"assay_version", assay_version()},
               {"precision", settings.unrounded || settings.precision == Precision::kDouble ? "double" : "declared"},
               {"accumulator", info(settings.bounds.accumulator).name},
               {"seed", settings.seed ? Json(*settings.seed) : Json()},
               {"notes", Json::array()}};
  for (const auto& [path, content] : files) json["sha256"][path] = sha256(content);
  for (const Golden& golden : goldens) {
    json["bounds"] = golden.bounds.derived ? "derived" : "measured";
    json["rounding_drift"].push_back(golden.bounds.drift);
    for (const Note& note : golden.notes) {
      if (std::ranges::count(json["notes"], Json(text(note))) == 0) json["notes"].push_back(text(note));
    }
  }
  files["provenance.json"] = to_text(json);
}

void check_may_write(const fs::path& folder, bool replace) {
  if (!fs::exists(fs::symlink_status(folder))) return;
  require(replace, folder.native(), " exists: add --force to replace it");
  // --force replaces cases, not whatever else happens to have the name.
  require(fs::is_directory(folder) &&
              (fs::is_empty(folder) || is_case_folder(folder) || fs::exists(folder / "provenance.json")),
          folder.native(), " exists, and is not a case");
}

void write_case_folder(const fs::path& folder, const FileSet& files, bool replace,
                       const std::map<std::string, fs::path>& copies) {
  check_may_write(folder, replace);
  fs::create_directories(folder.parent_path());
  const ScratchFolder scratch(folder.parent_path());
  const fs::path draft = scratch.path() / "case";
  at_place(folder.native(), [&] {
    for (const auto& [path, content] : files) throw_if_error(write_file(draft / path, content));
    for (const auto& [path, source] : copies) {
      fs::create_directories((draft / path).parent_path());
      fs::copy_file(source, draft / path);
    }
  });
  // An exchange leaves either the old case or the new one in place at every moment.
  const int how = replace && fs::exists(folder) ? RENAME_EXCHANGE : RENAME_NOREPLACE;
  if (renameat2(AT_FDCWD, draft.c_str(), AT_FDCWD, folder.c_str(), how) == 0) return;
  require(errno == EINVAL, folder.native(), ": cannot write: ", std::strerror(errno));
  // Network file systems have only the plain rename.
  if (how == RENAME_EXCHANGE) fs::rename(folder, scratch.path() / "old");
  fs::rename(draft, folder);
}

}  // namespace assay
