#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "reference_ops/base/tensor.h"

namespace assay {

// The arrays of what numpy.savez or savez_compressed wrote, by name. Errors name the file and the array.
std::map<std::string, Tensor> read_npz(const std::filesystem::path& path);

}  // namespace assay
