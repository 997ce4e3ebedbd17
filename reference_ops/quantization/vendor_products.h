#pragma once

#include "reference_ops/quantization/products.h"

namespace assay {

// What these nodes compute before they add their bias.
QuantizedProduct mat_mul_integer_to_float_product(const Node& node);
QuantizedProduct dynamic_quantize_mat_mul_product(const Node& node);

}  // namespace assay
