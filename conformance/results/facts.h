#pragma once

#include "conformance/results/results.h"
#include "conformance/suites/suite.h"

namespace assay {

// The cases of the given suites, or of the official one if there are none and it can be found, as results that have
// not run. A broken case has only its name.
std::vector<CaseResult> list_suite(const std::vector<std::filesystem::path>& suites);

// Only its name, where the suites do not have it.
TestFacts facts_of_test(const std::string& name, const std::vector<std::filesystem::path>& suites);

// Gives results from another tool the operators, types and folder of the listed case of the same name.
// Says how many it knew.
int64_t add_facts(std::vector<CaseResult>& results, const std::vector<CaseResult>& listed);

}  // namespace assay
