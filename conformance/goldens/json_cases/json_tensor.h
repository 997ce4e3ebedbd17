#pragma once

#include <nlohmann/json_fwd.hpp>

#include "reference_ops/base/tensor.h"

// Tensors as JSON case files spell them. Errors name the key.
namespace assay {

// The order of a case's inputs carries meaning, and a file that we fill in keeps its order.
using OrderedJson = nlohmann::ordered_json;

// Null where the key is absent or null; an error if `object` is not one.
const OrderedJson* find_member(const OrderedJson& object, std::string_view key);
const OrderedJson& member(const OrderedJson& object, std::string_view key);
// What a {"$ref": ...} points to within `root`; anything else as it is.
const OrderedJson& resolved(const OrderedJson& json, const OrderedJson& root);
const OrderedJson& resolved(OrderedJson&& json, const OrderedJson& root) = delete;

ElementType read_element_type(const OrderedJson& json);
Shape read_shape(const OrderedJson& json);
double read_real(const OrderedJson& json);
// A list gives a vector, and a single value a scalar.
Tensor read_elements(const OrderedJson& json, ElementType type);

// From `dtype`, `shape` and `data`.
Tensor read_tensor(const OrderedJson& spec, const OrderedJson& root);
// Whether its values come from a formula that the format does not publish, for which ours stands in.
bool is_unpublished_fill(const OrderedJson& spec);

// Every value exactly, as `data` of the kind "values".
OrderedJson spell_data(const Tensor& tensor);
OrderedJson spell_tensor(const Tensor& tensor);

}  // namespace assay
