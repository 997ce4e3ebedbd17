// In place of gtest_main: the same program, with flags that name manifests.

#include <gtest/gtest.h>

#include <cstdio>

#include "absl/strings/strip.h"
#include "manifests/googletest/apply_manifests.h"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  assay::GoogleTestOptions options;
  for (int i = 1; i < argc; ++i) {
    std::string_view flag = argv[i];
    if (!absl::ConsumePrefix(&flag, "--manifest")) continue;
    if (absl::ConsumePrefix(&flag, "=")) {
      options.manifests.emplace_back(flag);
    } else if (absl::ConsumePrefix(&flag, "-dialect=")) {
      options.reading.dialect = flag;
    } else if (absl::ConsumePrefix(&flag, "-backend=")) {
      options.reading.backend = flag;
    } else if (flag == "-strict") {
      options.strict = true;
    } else if (flag == "-skip") {
      options.skip_listed = true;
    } else {
      std::fprintf(stderr,
                   "%s: expected --manifest=FILE, --manifest-dialect=D, --manifest-backend=B, --manifest-strict or "
                   "--manifest-skip\n",
                   argv[i]);
      return 2;
    }
  }
  return assay::run_all_tests(options);
}
