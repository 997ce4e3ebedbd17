#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>

#include "conformance/results/results.h"

namespace assay {

inline constexpr int kResultsFormat = 1;
inline constexpr std::string_view kResultsFile = "results.json";

nlohmann::json error_map_to_json(const ErrorMap& map);
nlohmann::json case_to_json(const CaseResult& result);
CaseResult case_from_json(const nlohmann::json& json);

// All but the cases.
nlohmann::json header_to_json(const Results& results);
Results results_from_json(const nlohmann::json& json);

// A case a line, so that two runs can be compared with diff.
std::string serialize_results(const Results& results);
// `path` is a results.json, or the folder that holds one.
Results read_results(const std::filesystem::path& path);

struct ResultsHeader {
  Results run;  // without its cases
  int64_t case_count = 0;
};

// Reads no further than the first case. Gives nothing unless the file is laid out as `serialize_results` does it.
std::optional<ResultsHeader> read_results_header(const std::filesystem::path& file);

}  // namespace assay
