#pragma once

#include <filesystem>
#include <vector>

#include "manifests/matching/classifier.h"

namespace assay {

struct GoogleTestOptions {
  std::vector<std::filesystem::path> manifests;
  ManifestOptions reading;
  bool strict = false;       // a listed test that passes, or an expired entry, fails the run
  bool skip_listed = false;  // do not run listed tests at all, as nGraph did not
};

// Call it in place of RUN_ALL_TESTS(), after testing::InitGoogleTest(). Listed tests still run, and their failures
// are excused. Returns 0, 1 where a test fails that no entry excuses, or 2 where a manifest cannot be read.
int run_all_tests(const GoogleTestOptions& options);

}  // namespace assay
