#pragma once

#include <string>
#include <vector>

#include "manifests/entries/manifest.h"

namespace assay {

// A JSON value that knows where it stands in its file.
struct JsonNode {
  enum class Kind { kOther, kNumber, kString, kArray, kObject };
  Kind kind = Kind::kOther;
  std::string key;  // in an object
  std::string string;
  double number = 0;
  std::vector<JsonNode> children;
  Span value;
  Span member;   // with its key
  int line = 0;  // of the member's start
};

// Reads the manifest's text as one object. Comments and trailing commas are allowed. Throws ReadError.
JsonNode read_json_object(const Manifest& manifest);

// Records the node's children as a list between commas, and returns its index.
int add_json_list(Manifest& manifest, const JsonNode& node);

// The entry for a child of that list, named by its key in an object and by its string in an array.
Entry json_entry(const JsonNode& parent, const JsonNode& child, int list);

void add_json_problem(Manifest& manifest, const JsonNode& node, std::string cause);

// The reasons that `//` comments give, by line number.
std::vector<std::string> json_reasons(const Manifest& manifest);

}  // namespace assay
