#pragma once

#include "conformance/diagnosis/failure_cause.h"
#include "conformance/diagnosis/reduction.h"
#include "conformance/goldens/case_folder.h"

namespace assay {

// "Pad and MaxPool give wrong values".
std::string failure_title(const Reduction& reduction);

// A reduced failure as a case with our goldens, and beside it model.txt, report.md and reproduce.py.
FileSet bug_report_files(const Reduction& reduction, const Dependence& dependence, const Worker& worker,
                         const BoundSettings& bounds);

}  // namespace assay
