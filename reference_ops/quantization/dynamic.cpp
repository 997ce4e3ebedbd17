#include "reference_ops/quantization/dynamic.h"

#include <cmath>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

bool DynamicCodes::is_finite() const { return std::isfinite(element<double>(quantization.scale)); }

Tensor DynamicCodes::values() const {
  return dequantize(Tensor(quantization.scale.type(), ElementType::kFloat64, codes.shape()), codes, quantization);
}

const NodeSpec& dynamic_quantization_spec() {
  static const NodeSpec kSpec{.op = "DynamicQuantizeLinear", .version = 11};
  return kSpec;
}

DynamicCodes quantize_dynamically(const Tensor& x) {
  const NodeSpec& spec = dynamic_quantization_spec();
  const LoneNode run(spec, {x}, {true, true, true});
  return {run.output(0).tensor(), {run.output(1).tensor(), run.output(2).tensor()}};
}

}  // namespace assay
