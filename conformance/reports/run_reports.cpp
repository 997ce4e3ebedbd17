#include "conformance/reports/run_reports.h"

#include "conformance/reports/junit.h"
#include "conformance/results/results_json.h"
#include "interpreter/status.h"
#include "support/files.h"

namespace assay {

void write_run_reports(const Results& results, const std::filesystem::path& folder) {
  throw_if_error(write_file(folder / "results.json", serialize_results(results)));
  throw_if_error(write_file(folder / "junit.xml", junit_xml(results)));
}

}  // namespace assay
