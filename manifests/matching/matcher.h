#pragma once

#include <memory>
#include <string>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/matching/classifier.h"

namespace assay {

// Finds the entries that name a test, and tells which of them hold in this run. Safe to use from several threads.
class Matcher {
 public:
  // An entry's id is its place in `entries`, which must outlive the matcher.
  Matcher(std::vector<const Entry*> entries, const ManifestOptions& options);
  ~Matcher();

  const Entry& entry(int id) const { return *entries_[id]; }

  // Ascending ids of the patterns that match the test's name and the rules that it satisfies, holding or not.
  std::vector<int> naming(const TestFacts& test) const;

  // Whether the entry's backend, provider and operating system are the run's.
  bool holds(int id) const { return holds_[id]; }

  // The same, except that a test that carries its backend, as INTERPRETER.abs does, decides for itself.
  bool holds(int id, const TestFacts& test) const;

  // The higher wins: exact names, then patterns, then rules, and the later among equals.
  std::pair<int, int> rank(int id, const TestFacts& test) const;

  // The entries that hold and match in every respect, the one that wins first.
  std::vector<int> applying(const TestFacts& test) const;

 private:
  struct Index;
  std::vector<const Entry*> entries_;
  std::vector<bool> holds_;
  std::unique_ptr<Index> index_;
};

bool satisfies(const TestFacts& test, const Rule& rule);

// Checks the options, and fills in Linux as the system and today's date.
absl::StatusOr<ManifestOptions> complete(ManifestOptions options);

}  // namespace assay
