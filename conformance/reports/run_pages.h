#pragma once

#include "conformance/reports/failure_groups.h"
#include "conformance/reports/support_matrix.h"

// The reports of one run that are for people.
namespace assay {

// summary.md
std::string run_summary(const Results& results, const RankedFailures& failures);

// index.html. `serialized` is the run's results.json.
std::string run_page(const Results& results, const RankedFailures& failures, const SupportMatrix& matrix,
                     std::string_view serialized);

}  // namespace assay
