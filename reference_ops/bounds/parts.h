#pragma once

#include "reference_ops/base/value.h"

namespace assay {

// A complex tensor as pairs along a new last axis; any other as it is.
Tensor as_reals(const Tensor& tensor);

// Backends differ in whether they wrap an optional that has content.
Value unwrapped(const Value& value);

// A map has no order of its own.
Map sorted_by_key(const Map& map);

// Every tensor in a value, depth first. A map gives its keys and then its values, sorted.
std::vector<Tensor> parts_of(const Value& value);

// Whether it is a floating tensor with a NaN or an infinity.
bool has_nonfinite(const Value& value);

// Whether they have one type, storage and shape, and the same bytes or strings.
bool has_same_bits(const Tensor& a, const Tensor& b);

// Whether two values are containers of the same kinds and lengths, so that their parts correspond.
bool same_structure(const Value& a, const Value& b);

}  // namespace assay
