#pragma once

#include <span>
#include <string_view>

namespace assay {

// A list of the official cases that the reference interpreter does not pass, built into the program.
struct ReferenceList {
  int major;  // of the ONNX release
  int minor;
  std::string_view file;
  std::string_view text;
};

// The oldest release comes first.
std::span<const ReferenceList> reference_lists();

}  // namespace assay
