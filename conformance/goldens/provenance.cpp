#include "conformance/goldens/provenance.h"

#include "absl/strings/match.h"
#include "conformance/installation.h"
#include "conformance/json.h"
#include "conformance/precision.h"
#include "conformance/suites/golden_format.h"
#include "interpreter/common/status.h"
#include "support/digest.h"

namespace assay {

namespace fs = std::filesystem;

void add_provenance(const std::vector<Golden>& goldens, const GoldenSettings& settings, FileSet& files,
                    const FileCopies& copies, const std::set<std::string>& kept) {
  Json json = {{"format", kGoldenFormat},
               {"assay_version", assay_version()},
               {"precision", precision_name(settings.unrounded ? Precision::kDouble : settings.precision)},
               {"accumulator", info(settings.bounds.accumulator).name},
               {"seed", settings.seed ? Json(*settings.seed) : Json()},
               {"notes", Json::array()}};
  for (const auto& [path, content] : files) json["sha256"][path] = sha256(content);
  for (const auto& [path, source] : copies) json["sha256"][path] = value_or_throw(sha256_of_file(source));
  if (!kept.empty()) json["kept"] = kept;
  for (const Golden& golden : goldens) {
    json["bounds"] = golden.bounds.derived ? "derived" : "measured";
    json["rounding_drift"].push_back(golden.rounding_drift());
    json["judged"].push_back(golden.judged());
    for (const Note& note : golden.notes) {
      if (std::ranges::count(json["notes"], Json(text(note))) == 0) json["notes"].push_back(text(note));
    }
  }
  files[kProvenanceFile] = to_text(json);
}

std::optional<Provenance> read_provenance(const fs::path& folder) {
  const fs::path file = folder / kProvenanceFile;
  if (!fs::exists(file)) return std::nullopt;
  const Json json = read_json(file);
  return at_place(file.native(), [&] {
    check_format(json, kGoldenFormat, "a golden's provenance");
    const auto field = [&](const char* key, bool (Json::*is_right)() const noexcept, const char* kind) -> const Json& {
      require(json.contains(key) && (json[key].*is_right)(), "'", key, "' must be ", kind);
      return json[key];
    };
    Provenance provenance;
    if (json.value("assay_version", Json()).is_string()) provenance.assay_version = json["assay_version"];
    provenance.settings.precision =
        parse_precision(field("precision", &Json::is_string, "a string").get<std::string>());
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
    if (json.contains("kept")) {
      for (const Json& path : field("kept", &Json::is_array, "a list")) {
        require(path.is_string(), "'kept' must hold paths");
        provenance.kept.insert(path);
      }
    }
    return provenance;
  });
}

}  // namespace assay
