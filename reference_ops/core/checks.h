#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "reference_ops/core/node.h"

// Reads a node's inputs and attributes with the checks that many operators share.
namespace assay {

// The first input, which must be of a floating type and have at least `least_rank` axes.
const Tensor& floating_input(const Node& node, int64_t least_rank = 0);

// Input `i`, which must be given and have this shape. `name` is its name in the schema.
const Tensor& shaped_input(const Node& node, int i, std::string_view name, const Shape& shape);
// Its message, for a kernel that accepts some other shapes.
std::string wrong_shape(std::string_view name, const Shape& given, const Shape& expected);

// Whether the node has two inputs, of which one alone is an error.
bool has_both_inputs(const Node& node, int i, std::string_view name, int j, std::string_view other_name);

// Integer attributes. `fallback` is for one that has no default in the schema, or that only some versions have.
int64_t positive_integer(const Node& node, std::string_view name, std::optional<int64_t> fallback = std::nullopt);
int64_t integer_between(const Node& node, std::string_view name, int64_t low, int64_t high,
                        std::optional<int64_t> fallback = std::nullopt);

// The type that an attribute names; `fallback` where it is absent or 0.
ElementType type_attribute(const Node& node, std::string_view name, ElementType fallback);
// The same for one that must name a floating type; float32 where it is absent.
ElementType floating_type_attribute(const Node& node, std::string_view name);

}  // namespace assay
