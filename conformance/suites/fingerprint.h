#pragma once

#include "conformance/suites/suite.h"
#include "manifests/entries/outcome.h"

namespace assay {

// What a case means, apart from its name and from how its files spell it.
struct Fingerprint {
  TestFacts facts;
  // Digests.
  std::string model;
  std::string inputs;
  std::string outputs;
  std::string tolerance;  // and the rest of how outputs are judged
};

// The files of a broken case count byte for byte.
Fingerprint fingerprint_of(const CaseFolder& folder);

}  // namespace assay
