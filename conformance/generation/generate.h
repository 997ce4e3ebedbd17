#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace assay {

struct GenerateOptions {
  std::vector<std::string> ops;  // operators or domains; all if empty
  uint64_t seed = 0;
  int rounds = 1;          // each after the first adds every flavour in every type
  bool newer_too = false;  // the versions that the linked libonnx lacks, and whose cases its checker refuses
  bool vendors_too = false;
  bool force = false;
  std::filesystem::path out;
  std::function<bool()> interrupted;  // asked before each case
};

struct Generated {
  int64_t cases = 0;
  int64_t pairs = 0;  // of operator version and first-input type
  int64_t covered_pairs = 0;
  std::vector<std::string> left_out;  // "name: why", for each case whose drafts all failed
};

// Writes seeded one-node cases with their goldens, a folder for each operator.
absl::StatusOr<Generated> generate_suite(const GenerateOptions& options);

}  // namespace assay
