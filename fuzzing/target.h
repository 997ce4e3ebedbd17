#pragma once

#include <filesystem>
#include <source_location>
#include <string_view>

#include "absl/status/status.h"

// What the fuzz targets share.
namespace assay::fuzzing {

// Each target defines this. It fails by a sanitizer's report, an exception that escapes, or `expect`.
void try_input(std::string_view bytes);

using Place = std::source_location;

void expect(bool holds, std::string_view detail, Place at = Place::current());
void expect_ok(const absl::Status& status, Place at = Place::current());
// A refusal must name the file, and must not be the standard library's complaint about our own code.
void expect_clear(const absl::Status& status, std::string_view file = "", Place at = Place::current());

// In a scratch folder that lasts as long as the program.
std::filesystem::path file_holding(const std::filesystem::path& name, std::string_view content);

}  // namespace assay::fuzzing
