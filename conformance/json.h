#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>

namespace assay {

using Json = nlohmann::json;

// Errors name the file and the line.
Json read_json(const std::filesystem::path& path);
Json parse_json(std::string_view source);

// Bytes that are not UTF-8, as in a backend's log, become U+FFFD.
std::string to_line(const Json& json);
std::string to_text(const Json& json);
// Replaces only a file that assay wrote.
void write_json(const std::filesystem::path& path, const Json& json);

// Refuses a stored file that a later release wrote.
void check_format(const Json& json, int newest, std::string_view what);

}  // namespace assay
