#pragma once

#include <string>
#include <vector>

#include "manifests/entries/manifest.h"
#include "manifests/entries/test_record.h"

namespace assay {

// For each of `wanted`, a name or glob that matches it and none of `passing`, or an empty string if there is none.
// Both are indices of the tests that the entry's glob matches. Several tests may get the same glob.
//
// The list's own runner may qualify a test or add a suffix in ways that the records do not show. So each result keeps
// the part of the glob that stands before the test's name, and its final `*` where it can.
std::vector<std::string> narrower_globs(const Manifest& manifest, const Entry& entry,
                                        const std::vector<TestRecord>& records, const std::vector<int>& wanted,
                                        const std::vector<int>& passing);

}  // namespace assay
