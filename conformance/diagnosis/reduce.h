#pragma once

#include "conformance/diagnosis/reduction.h"

namespace assay {

struct ReduceOptions {
  SubjectOptions subject;
  BackendOptions backend;
  ReductionSettings search;
  bool force = false;
  std::filesystem::path out;  // becomes the case's folder
};

struct Reduced {
  // What Python's `reduce` returns, on one line.
  std::string json() const;

  Reduction reduction;
  int64_t input_elements = 0;  // initializers included
};

// Reduces a failure and writes it as a case, with our golden and a report. It is an error if the backend does not fail.
absl::StatusOr<Reduced> reduce_failure(const ReduceOptions& options);

}  // namespace assay
