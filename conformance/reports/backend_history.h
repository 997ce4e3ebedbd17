#pragma once

#include "conformance/json.h"
#include "conformance/reports/run_reports.h"
#include "conformance/results/stored_runs.h"

namespace assay {

// What a site shows of one backend.
struct BackendHistory {
  Results latest;
  EarlierRuns earlier;
  // As site.json has them. The failures are those of the latest run, the gravest kind first.
  Json nights = Json::array();
  Json failures = Json::array();
};

// `runs` are in order of time, and are read one by one. Throws if the last would hide a failure of its night.
BackendHistory read_history(const std::string& name, const std::vector<StoredRun>& runs);

}  // namespace assay
