#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "interpreter/model.h"
#include "interpreter/outline.h"

// Numbered files, such as input_0.pb and input_1.pb, as a model's values. A file that carries the name of one of them
// stands for that one, and the other files fill the remaining places in order. Errors throw, and name the file.
namespace assay {

// The places are the inputs without an initializer, or all the inputs if there are more files than that.
Feeds read_input_files(const std::vector<std::filesystem::path>& files, const ModelOutline& model);

// There must be a file for each. Gives them in the order of `declared`.
std::vector<Value> read_output_files(const std::vector<std::filesystem::path>& files,
                                     const std::vector<ValueInfo>& declared);

}  // namespace assay
