#pragma once

#include "reference_ops/recipes/draft.h"

// Random lists, for attributes and small inputs.
namespace assay {

// Ordinary float32 values.
std::vector<double> random_reals(Draft& draft, int64_t count, double low = -2, double high = 2);

// `count` lengths that add up to `size`.
Ints random_parts(Draft& draft, int64_t size, int64_t count);

// Different values in a random order, drawn from about the range of `Draft::ordinary`, so that inputs meet them.
Tensor distinct_values(Draft& draft, ElementType type, int64_t count);

// Sets whichever of the attributes `prefix` + "strings", "floats" and `integers` fits the vector's type.
void set_list(Draft& draft, const std::string& prefix, const Tensor& vector, const std::string& integers = "int64s");

}  // namespace assay
