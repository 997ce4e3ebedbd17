#pragma once

#include <vector>

#include "manifests/entries/test_record.h"

namespace assay {

// The run that the lists in test_data/manifests are written for.
inline std::vector<TestRecord> sample_run() {
  const auto ran = [](const char* name, const char* op, Outcome outcome) {
    return TestRecord{{name, "node", {op}, {"float32"}, 13}, outcome};
  };
  using enum Outcome;
  return {ran("test_abs", "Abs", kPass),     ran("test_neg", "Neg", kPass),        ran("test_cos", "Cos", kPass),
          ran("test_cast_a", "Cast", kPass), ran("test_cast_b", "Cast", kRefused), ran("test_cast_c", "Cast", kRefused),
          ran("test_det", "Det", kMismatch)};
}

}  // namespace assay
