#pragma once

#include <filesystem>
#include <string>

// Where this copy of the product finds what it runs.
namespace assay {

std::string assay_version();

// The `assay` command, which serves as the reference worker: this process, unless ASSAY_PROGRAM names another.
std::filesystem::path assay_program();

// The interpreter to use where the user names none: the one that was set, or that ASSAY_PYTHON names, or the build's.
std::string default_python();
void set_default_python(const std::string& path);

}  // namespace assay
