#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "manifests/entries/manifest.h"
#include "manifests/entries/regex.h"
#include "re2/filtered_re2.h"

namespace assay {

// Finds which of many patterns match a name, in a time that barely grows with their number: exact names are
// hashed, and a regex is tried only on names that hold the literal pieces that it needs.
class PatternSet {
 public:
  void add(const Pattern& pattern, int id);
  void compile();

  bool empty() const { return exact_.empty() && regexes_.empty(); }
  // Throws MatchLimitError, with the id of the pattern.
  void append_matches(const std::string& name, std::vector<int>& ids) const;

 private:
  std::vector<int> pieces_in(const std::string& name) const;

  absl::flat_hash_map<std::string, std::vector<int>> exact_;
  std::deque<Regex> regexes_;
  absl::flat_hash_map<std::string, int> regex_numbers_;
  std::vector<std::vector<int>> regex_ids_;

  re2::FilteredRE2 filter_{3};
  std::vector<int> filtered_;    // the number of each regex in `filter_`
  std::vector<int> unfiltered_;  // those that RE2 cannot read, which are tried on every name

  // A trie of the pieces. An edge's key is its node times 256 plus its byte.
  absl::flat_hash_map<int64_t, int> edges_;
  std::vector<int> piece_at_node_ = {-1};
};

}  // namespace assay
