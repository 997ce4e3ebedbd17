#pragma once

#include <filesystem>
#include <string>

// Where this copy of the product finds what it runs.
namespace assay {

std::string assay_version();

// The `assay` command, which serves as the reference worker. It is this process unless a host program names another.
std::filesystem::path assay_program();
void set_assay_program(const std::filesystem::path& path);

// The interpreter to use where the user names none.
std::string default_python();

}  // namespace assay
