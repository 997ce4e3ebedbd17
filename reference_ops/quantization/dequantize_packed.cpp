#include <algorithm>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/quantization/gguf_formats.h"

namespace assay {
namespace {

const GgufFormat& read_format(const Node& node) {
  const std::string& name = node.string("format");
  const auto found = std::ranges::find(gguf_formats(), name, &GgufFormat::name);
  if (found != gguf_formats().end()) return *found;
  std::string known;
  for (const GgufFormat& format : gguf_formats()) known += text(known.empty() ? "" : ", ", format.name);
  invalid("attribute 'format' is '", name, "', not one of ", known);
}

void dequantize_packed(Node& node) {
  const Tensor x = rounded(node.input(0));
  require(x.type() == ElementType::kUint8 && x.rank() == 1, "the input must be a vector of uint8, not ", x.type(),
          " of shape ", x.shape());
  const GgufFormat& format = read_format(node);
  const Shape& shape = node.integers("shape");
  require(!shape.empty() && shape.back() % format.elements == 0, "attribute 'shape' is ", shape,
          ", but its last dimension must be a multiple of ", format.elements);
  const int64_t blocks = element_count(shape) / format.elements;
  require(x.size() == checked_multiply(blocks, format.bytes), "shape ", shape, " takes ", blocks, " blocks of ",
          format.bytes, " bytes, but the input has ", x.size(), " bytes");
  const ElementType type = element_type_from_number(node.integer("output_dtype"));
  require(is_floating(type) && info(type).bits >= 16, "attribute 'output_dtype' is ", type,
          ", not float16, bfloat16, float32 or float64");

  Tensor y = node.allocate(type, shape);
  parallel_for(blocks, 8 * int64_t{format.elements}, [&](int64_t begin, int64_t end) {
    std::vector<double> values(format.elements);
    for (int64_t block = begin; block < end; ++block) {
      format.decode(std::span(reinterpret_cast<const uint8_t*>(x.bytes(block * format.bytes)), format.bytes), values);
      write(std::span(values), y, block * format.elements);
    }
  });
  node.output(std::move(y));
}

const Family kDequantizePacked("packed codes", [](Registry& registry) {
  registry.add("DequantizePacked", 29, dequantize_packed);
  registry.declare({"DequantizePacked"}, {.weights = {0}});
});

}  // namespace
}  // namespace assay
