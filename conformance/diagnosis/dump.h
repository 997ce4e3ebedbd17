#pragma once

#include "interpreter/model.h"

namespace assay {

// Reads a backend's values from .pb and .npy files. A file stands for the value whose name its tensor carries, or else
// whose name is the file's, with "_" for each character that a file name cannot hold.
Feeds read_dump(const std::filesystem::path& folder, const std::vector<std::string>& names);

}  // namespace assay
