// Imports results in any format and writes their reports, from which they must come back the same.
#include "conformance/reports/run_reports.h"
#include "conformance/results/import.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  const std::filesystem::path file = file_holding("given", bytes);
  const absl::StatusOr<Results> given = guarded([&] { return import_results(file); });
  if (!given.ok()) return expect_clear(given.status(), file.native());

  write_run_reports(*given, file.parent_path());
  const Results stored = import_results(file.parent_path() / "results.json");
  expect(std::ranges::equal(stored.cases, given->cases, {}, &CaseResult::outcome, &CaseResult::outcome),
         "the outcomes changed");
  expect(stored.headline() == given->headline(), stored.headline() + " was " + given->headline());
}

}  // namespace assay::fuzzing
