#pragma once

#include "manifests/entries/manifest.h"

namespace assay {

// An empty `dialect` is recognised from the file's name and content.
absl::StatusOr<Manifest> read_manifest(const std::filesystem::path& file, std::string_view dialect = {});
absl::StatusOr<Manifest> parse_manifest(std::string file, std::string content, std::string_view dialect = {});

std::vector<std::string> dialect_names();

}  // namespace assay
