#pragma once

#include <string>
#include <vector>

#include "manifests/entries/manifest.h"

namespace assay {

enum class YamlLayout {
  kNameALine,
  kCompact,  // names fill their lines, and each section has a title
};

// The text of a manifest in our format. Neighbours that differ only in their names share one entry.
// Patterns are exact names or globs, or else regexes that are searched for in the name with its device.
std::string write_yaml(const std::vector<Entry>& entries, const std::vector<std::string>& comments,
                       YamlLayout layout = YamlLayout::kNameALine);

}  // namespace assay
