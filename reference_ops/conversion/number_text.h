#pragma once

#include "reference_ops/core/node.h"

namespace assay {

// Each number as the shortest plain decimal that reads back as the same value; "NaN", "INF" and "-INF".
Tensor numbers_to_text(const Tensor& numbers);

// Values that round to `type` as the exact decimals would. Text that is not a number is an error.
Tensor text_to_numbers(const Node& node, const Tensor& strings, ElementType type);

}  // namespace assay
