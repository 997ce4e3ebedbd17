#pragma once

#include <filesystem>
#include <memory>

#include "reference_ops/base/tensor.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace assay {

// Where a message came from.
struct ProtoSource {
  std::shared_ptr<const void> owner;  // keeps the message alive, so that tensors may borrow its bytes; else they copy
  std::filesystem::path folder;       // holds its external data; empty where there may be none
};

Tensor tensor_from_proto(const onnx::TensorProto& proto, const ProtoSource& source = {});
// Makes it dense.
Tensor tensor_from_proto(const onnx::SparseTensorProto& proto, const ProtoSource& source = {});

// Rounds to the declared type.
void tensor_to_proto(const Tensor& tensor, onnx::TensorProto& proto);

}  // namespace assay
