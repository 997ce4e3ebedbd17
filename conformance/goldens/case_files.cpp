#include "conformance/goldens/case_files.h"

#include <fcntl.h>
#include <onnx/onnx_pb.h>

#include <cstdio>
#include <cstring>

#include "absl/strings/match.h"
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

void add_values(const NamedValues& values, const std::string& prefix, NamedFiles& files) {
  for (size_t i = 0; i < values.size(); ++i) files.push_back({text(prefix, i), values[i].first, values[i].second});
}

}  // namespace

NamedFiles stored_values(const Golden& golden) {
  NamedFiles files;
  add_values(golden.inputs, "input_", files);
  add_values(golden.outputs, "output_", files);
  add_values(golden.unrounded, "unrounded_", files);
  add_values(golden.intermediates, "intermediates/value_", files);
  for (size_t i = 0; i < golden.outputs.size(); ++i) {
    const BoundedOutput& bound = golden.bounds.outputs[i];
    const bool has_numbers = bound.exact.kind() == ValueKind::kTensor && is_numeric(bound.exact.element_type());
    if (has_numbers && bound.allowance.kind != Allowance::Kind::kExact)
      files.push_back({text("bound_", i), golden.outputs[i].first, golden.element_tolerance(i)});
  }
  return files;
}

FileSet data_set_files(const std::vector<Golden>& goldens) {
  FileSet files;
  for (size_t set = 0; set < goldens.size(); ++set) {
    for (const auto& [stem, name, value] : stored_values(goldens[set]))
      files[text("test_data_set_", set, "/", stem, ".pb")] = value_or_throw(serialize_value(value, name));
  }
  return files;
}

void add_model(const Subject& subject, const std::vector<Golden>& goldens, FileSet& files) {
  require(subject.model->SerializeToString(&files["model.onnx"]), "the model does not fit the 2 GiB of an ONNX file");
  Json data = {{"rtol", 0.0}, {"atol", 0.0}, {"compare", "bound"}};
  for (const Golden& golden : goldens) {
    const Tolerance tolerance = golden.plain_tolerance();
    data["rtol"] = std::max(data["rtol"].get<double>(), tolerance.rtol);
    data["atol"] = std::max(data["atol"].get<double>(), tolerance.atol);
  }
  files["data.json"] = to_text(data);
}

FileSet case_files(const Subject& subject, const std::vector<Golden>& goldens, const GoldenSettings& settings) {
  FileSet files = data_set_files(goldens);
  add_model(subject, goldens, files);
  add_provenance(goldens, settings, files);
  return files;
}

void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files,
                    const FileCopies& copies) {
  Json json = {{"format", kGoldenFormat},
               {"assay_version", assay_version()},
               {"precision", settings.unrounded || settings.precision == Precision::kDouble ? "double" : "declared"},
               {"accumulator", info(settings.bounds.accumulator).name},
               {"seed", settings.seed ? Json(*settings.seed) : Json()},
               {"notes", Json::array()}};
  for (const auto& [path, content] : files) json["sha256"][path] = sha256(content);
  for (const auto& [path, source] : copies) json["sha256"][path] = value_or_throw(sha256_of_file(source));
  for (const Golden& golden : goldens) {
    json["bounds"] = golden.bounds.derived ? "derived" : "measured";
    json["rounding_drift"].push_back(golden.bounds.drift);
    for (const Note& note : golden.notes) {
      if (std::ranges::count(json["notes"], Json(text(note))) == 0) json["notes"].push_back(text(note));
    }
  }
  files["provenance.json"] = to_text(json);
}

std::optional<Provenance> read_provenance(const fs::path& folder) {
  const fs::path file = folder / "provenance.json";
  if (!fs::exists(file)) return std::nullopt;
  const Json json = read_json(file);
  return at_place(file.native(), [&] {
    check_format(json, kGoldenFormat, "a golden's provenance");
    const auto field = [&](const char* key, bool (Json::*is_right)() const noexcept, const char* kind) -> const Json& {
      require(json.contains(key) && (json[key].*is_right)(), "'", key, "' must be ", kind);
      return json[key];
    };
    Provenance provenance;
    const std::string precision = field("precision", &Json::is_string, "a string");
    require(precision == "declared" || precision == "double", "'precision' must be declared or double");
    provenance.settings.precision = precision == "double" ? Precision::kDouble : Precision::kDeclared;
    provenance.settings.bounds = bound_settings_for(field("accumulator", &Json::is_string, "a string"));
    if (!json.value("seed", Json()).is_null())
      provenance.settings.seed = field("seed", &Json::is_number_unsigned, "a whole number").get<uint64_t>();
    for (const auto& entry : field("sha256", &Json::is_object, "an object").items()) {
      const std::string& path = entry.key();
      require(entry.value().is_string(), "the hash of '", path, "' must be a string");
      require(stays_inside(path), "'", path, "' lies outside the case");
      provenance.hashes[path] = entry.value();
      provenance.settings.unrounded |= absl::StrContains(path, "/unrounded_");
      provenance.settings.intermediates |= absl::StrContains(path, "/intermediates/");
    }
    return provenance;
  });
}

bool stays_inside(const fs::path& path) {
  return !path.empty() && path.is_relative() && *path.lexically_normal().begin() != "..";
}

void check_may_write(const fs::path& folder, bool replace) {
  if (!fs::exists(fs::symlink_status(folder))) return;
  require(replace, folder.native(), " exists: add --force to replace it");
  // --force replaces cases, not whatever else happens to have the name.
  require(fs::is_directory(folder) &&
              (fs::is_empty(folder) || is_case_folder(folder) || fs::exists(folder / "provenance.json")),
          folder.native(), " exists, and is not a case");
}

void write_case_folder(const fs::path& folder, const FileSet& files, bool replace, const FileCopies& copies) {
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
