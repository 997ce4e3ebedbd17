#pragma once

#include <filesystem>
#include <map>

#include "conformance/results/results.h"
#include "reference_ops/base/function_ref.h"

namespace assay {

// A manifest in our own dialect that is no file.
struct ManifestText {
  std::string name;
  std::string text;
};

struct JudgeOptions {
  std::vector<std::filesystem::path> manifests;
  ManifestOptions manifest_options;
  std::filesystem::path baseline;
  bool strict = false;
  std::vector<ManifestText> default_manifests;  // they apply if `manifests` is empty
};

// With the backend and the provider that the run names.
ManifestOptions for_run(const Results& run, ManifestOptions options);

// Says what outcomes mean, under the manifests and against the baseline.
class Judge {
 public:
  // `run` says whose outcomes they are: its backend, suite, night and shard. `out` is the folder for its reports.
  Judge(const JudgeOptions& options, const Results& run, const std::filesystem::path& out);

  const Classifier& classifier() const { return classifier_; }
  // About the manifests and the baseline.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Sets the verdict and the change.
  void judge(CaseResult& result) const;
  // Whether the baseline has the same failure, so that a rerun would tell nothing new.
  bool failed_before(const CaseResult& result) const;
  // Records what the run was judged by, and which of the baseline's tests are gone.
  void annotate(Results& results, FunctionRef<bool(const std::string& name)> is_gone) const;

 private:
  const CaseResult* before(const TestFacts& facts) const;

  JudgeOptions options_;
  Classifier classifier_;
  std::vector<std::string> warnings_;
  bool has_baseline_ = false;
  std::multimap<std::string, CaseResult> baseline_;
};

}  // namespace assay
