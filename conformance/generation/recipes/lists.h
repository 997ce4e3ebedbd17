#pragma once

#include "conformance/generation/draft.h"

// For operators that keep their data in list attributes.
namespace assay {

// Ordinary float32 values.
std::vector<double> random_reals(Draft& draft, int64_t count, double low = -2, double high = 2);

// Different values in a random order, drawn from about the range of `Draft::ordinary`, so that inputs meet them.
Tensor distinct_values(Draft& draft, ElementType type, int64_t count);

// Sets whichever of the attributes `prefix` + "strings", "floats" and `integers` fits the vector's type.
void set_list(Draft& draft, const std::string& prefix, const Tensor& vector, const std::string& integers = "int64s");

}  // namespace assay
