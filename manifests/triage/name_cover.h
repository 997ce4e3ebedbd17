#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "manifests/entries/test_record.h"

namespace assay {

// Writes a set of tests as few globs and names. A glob keeps the first two words, as test_resize_*_empty does.
class NameCover {
 public:
  // The records must outlive it.
  NameCover(const std::vector<TestRecord>& records, bool only_names);

  // Sorted patterns that match all of `wanted`, and nothing outside `allowed`. Both are ascending indices.
  std::vector<std::string> cover(const std::vector<size_t>& wanted, const std::vector<size_t>& allowed) const;

 private:
  std::string exact_name(size_t test) const;

  const std::vector<TestRecord>& records_;
  bool only_names_;
  std::map<std::string_view, std::vector<size_t>> families_;  // by the first two words
  std::map<std::string_view, int> uses_;                      // of each name
};

}  // namespace assay
