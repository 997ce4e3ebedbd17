#pragma once

#include <yaml-cpp/yaml.h>

#include <string_view>

#include "manifests/entries/manifest.h"

// yaml-cpp tells where a node starts; rewriting needs to know where it ends too.
namespace assay {

// YAML::LoadAll, less its endless loop at a stray comma between documents. Throws YAML::Exception.
std::vector<YAML::Node> load_documents(const std::string& text);

// The bytes of a scalar, with its quotes. Empty where it is an alias, or is escaped or folded.
Span scalar_span(std::string_view text, const YAML::Node& scalar);

// From the brace that opens a mapping to the one that closes it. Empty where the node has no braces.
Span flow_map_span(std::string_view text, const YAML::Node& map);

// From the dash that opens an item of a block sequence to the last line indented below it.
// Empty where the node is not such an item.
Span block_item_span(std::string_view text, const YAML::Node& item);

}  // namespace assay
