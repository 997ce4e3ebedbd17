#pragma once

#include <yaml-cpp/yaml.h>

#include <string_view>

#include "manifests/manifest.h"

// yaml-cpp tells where a node starts; rewriting needs to know where it ends too.
namespace assay {

// The bytes of a scalar, with its quotes. Empty where it is an alias, or is escaped or folded.
Span scalar_span(std::string_view text, const YAML::Node& scalar);

// From the dash that opens an item of a block sequence to the last line indented below it.
// Empty where the node is not such an item.
Span block_item_span(std::string_view text, const YAML::Node& item);

}  // namespace assay
