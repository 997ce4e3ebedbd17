#pragma once

#include "conformance/results/judge.h"

namespace assay {

// What holds when the reference interpreter runs the official suite of one ONNX release.
struct OfficialLists {
  std::vector<ManifestText> manifests;
  std::string warning;  // empty unless the release is newer than this program
};

// `release` is a version such as "1.24.0". There is no list for one that cannot be read.
OfficialLists official_lists(const std::string& release);

}  // namespace assay
