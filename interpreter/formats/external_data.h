#pragma once

#include <string_view>

#include "interpreter/formats/tensor_proto.h"

namespace assay {

struct MappedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// The file that `location` names. An error if it is missing, or outside `folder` once links are resolved.
std::filesystem::path locate_external_data(const std::string& location, const std::filesystem::path& folder);

// Maps the `size` bytes that a tensor keeps in another file, which must lie within `folder`, links resolved.
MappedBytes map_external_data(const onnx::TensorProto& proto, const std::filesystem::path& folder, int64_t size);

}  // namespace assay
