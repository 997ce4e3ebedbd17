#include "conformance/diagnosis/model_text.h"

#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>
#include <re2/re2.h>

#include <sstream>

#include "conformance/diagnosis/model_edits.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr size_t kLargestModelShown = 100 << 10;

// The printer shows the raw bytes of only a few types, but the typed fields of all.
void unpack(onnx::TensorProto& proto) {
  if (!proto.has_raw_data()) return;
  const Tensor tensor = tensor_from_proto(proto);
  const ElementType type = tensor.type();
  const bool is_half = type == ElementType::kFloat16 || type == ElementType::kBfloat16;
  const bool is_packed = std::ssize(proto.raw_data()) != tensor.byte_size();
  if ((is_floating(type) && !is_half) || !is_numeric(type) || is_packed || type == ElementType::kInt64) return;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (type == ElementType::kUint32 || type == ElementType::kUint64) {
      proto.add_uint64_data(element<uint64_t>(tensor, i));
    } else {
      proto.add_int32_data(is_half ? *reinterpret_cast<const uint16_t*>(tensor.bytes(i))
                                   : static_cast<int32_t>(element<int64_t>(tensor, i)));
    }
  }
  proto.clear_raw_data();
}

// The parser reads a 16-bit float as the integer of its bits, but the printer shows none. So such a tensor is printed
// as integers, under a name that tells which type to put back.
std::string print(onnx::ModelProto model, int digits) {
  for_each_tensor(model, [](onnx::TensorProto& tensor) {
    const bool is_float16 = tensor.data_type() == onnx::TensorProto::FLOAT16;
    if (!is_float16 && tensor.data_type() != onnx::TensorProto::BFLOAT16) return;
    tensor.set_name(text("assay_bits_of_", is_float16 ? "float16_" : "bfloat16_", tensor.name()));
    tensor.set_data_type(onnx::TensorProto::UINT16);
  });
  std::ostringstream out;
  out.precision(digits);
  out << model << "\n";
  std::string source = out.str();
  static const LazyRE2 kRenamed = {R"re(uint16(\[[\d,]*\])? ("?)assay_bits_of_(b?float16)_)re"};
  RE2::GlobalReplace(&source, *kRenamed, R"(\3\1 \2)");
  return source;
}

}  // namespace

ModelText ModelText::of(const onnx::ModelProto& model) {
  if (model.ByteSizeLong() > kLargestModelShown) return {"The model is too large to show as text.\n"};
  onnx::ModelProto unpacked = model;
  for_each_tensor(unpacked, [](onnx::TensorProto& tensor) { unpack(tensor); });
  const std::string exact = print(unpacked, 17);
  for (const int digits : {6, 9, 17}) {
    const std::string source = print(unpacked, digits);
    onnx::ModelProto parsed;
    try {
      if (onnx::OnnxParser::Parse(parsed, source.c_str()).IsOK() && print(parsed, 17) == exact) return {source, true};
    } catch (const std::exception&) {
      break;  // it throws on a number that is out of range
    }
  }
  return {print(unpacked, 9)};
}

}  // namespace assay
