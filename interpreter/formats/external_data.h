#pragma once

#include <string_view>

#include "interpreter/formats/tensor_proto.h"

namespace assay {

struct MappedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

// Maps the `size` bytes that a tensor keeps in another file, which must lie within `folder`, links resolved.
MappedBytes map_external_data(const onnx::TensorProto& proto, const std::filesystem::path& folder, int64_t size);

}  // namespace assay
