#pragma once

#include <vector>

#include "manifests/entries/test_record.h"
#include "manifests/matching/matcher.h"

namespace assay {

// Which tests each entry of one manifest covers, and how the entries overlap. Entries and tests go by their index.
class Coverage {
 public:
  // The manifest and the records must outlive it. `options` are complete.
  Coverage(const Manifest& manifest, const std::vector<TestRecord>& records, const ManifestOptions& options);

  const Matcher& matcher() const { return matcher_; }

  // Whether the entry's name or pattern is that of any test, whatever else the entry asks for.
  bool names_a_test(int entry) const { return names_a_test_[entry]; }

  // Whether the entry holds in this run or not.
  const std::vector<int>& tests_of(int entry) const { return tests_of_[entry]; }

  // The entry that gives a failure of the test its class, or -1.
  int winner(int test) const { return winners_[test]; }
  bool is_allowed(int test) const { return is_allowed_[test]; }

  // The earlier entry of the same section with the same pattern and conditions, or -1.
  int original_of(int entry) const { return originals_[entry]; }

  // Another entry that leaves this one with nothing to decide, or -1.
  int shadower_of(int entry) const;

  // Whether the verdicts on its tests would stay as they are if `twin`, which matches the same, took the entry's place.
  bool can_stand_in(int twin, int entry) const;

 private:
  const Entry& at(int entry) const { return matcher_.entry(entry); }
  bool covers(int entry, int test) const;
  bool competes(int rival, int entry) const;
  bool beats(int rival, int entry, int test) const;
  bool includes(int wider, int entry) const;

  const std::vector<TestRecord>& records_;
  Matcher matcher_;
  std::vector<bool> names_a_test_;
  std::vector<std::vector<int>> tests_of_;
  std::vector<std::vector<int>> entries_of_;
  std::vector<int> winners_;
  std::vector<bool> is_allowed_;
  std::vector<int> originals_;
};

// Whether two entries would give a test the same class, plan and expiry.
bool have_same_effect(const Entry& left, const Entry& right);

// Equal for entries that have the same effect on a failure.
std::string effect_of(const Entry& entry);

// Equal for entries that hold in the same runs and ask the same of a test besides its name.
std::string scope_of(const Entry& entry);

}  // namespace assay
