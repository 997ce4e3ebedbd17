#pragma once

#include "conformance/installation.h"
#include "conformance/results/results.h"

namespace assay {

// Collects the tests of another tool's report, whatever its format.
class Importer {
 public:
  static constexpr size_t kLongestText = 4000;

  void add(std::string_view group, std::string_view name, CaseResult result);
  void add_vanished(std::string_view name) { results_.vanished.emplace_back(name); }
  // Of another tool's own way to choose tests. No glob says which those are, so any test may still be missed.
  void set_selection(std::string_view flags) { results_.filters = {"*", std::string(flags)}; }
  // The first reason stands.
  void set_unfinished(std::string reason);
  // --gtest_fail_fast skips each remaining test with no message but the test's own place.
  void notice_fail_fast(const CaseResult& result, std::string_view file, int64_t line);
  void set_start(const std::string& stamp);
  Results finish();

 private:
  Results results_{.assay_version = assay_version(), .suite = "imported tests", .started = utc_now()};
  std::map<std::pair<std::string, std::string>, size_t> positions_;
  bool has_failure_ = false;  // in the last test that ran
};

// As `outcome_of_skip`, where GoogleTest may have put "file.cpp:12" on a line before the message.
Outcome outcome_of_googletest_skip(std::string_view message);

}  // namespace assay
