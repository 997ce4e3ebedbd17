#include "reference_ops/core/checks.h"

namespace assay {

const Tensor& floating_input(const Node& node, int64_t least_rank) {
  const Tensor& x = node.input(0);
  require(is_floating(x.type()), "the input is ", x.type(), ", not a floating-point type");
  require(x.rank() >= least_rank, "the input has shape ", x.shape(), ", but needs a rank of ", least_rank, " or more");
  return x;
}

const Tensor& shaped_input(const Node& node, int i, std::string_view name, const Shape& shape) {
  require(node.has_input(i), "input '", name, "' is missing");
  const Tensor& input = node.input(i);
  if (input.shape() != shape) invalid(wrong_shape(name, input.shape(), shape));
  return input;
}

std::string wrong_shape(std::string_view name, const Shape& given, const Shape& expected) {
  return text("input '", name, "' has shape ", given, ", but needs ", expected);
}

bool has_both_inputs(const Node& node, int i, std::string_view name, int j, std::string_view other_name) {
  require(node.has_input(i) == node.has_input(j), "inputs '", name, "' and '", other_name, "' must be given together");
  return node.has_input(i);
}

int64_t positive_integer(const Node& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t value = fallback ? node.integer_or(name, *fallback) : node.integer(name);
  require(value > 0, "attribute '", name, "' is ", value, ", but must be positive");
  return value;
}

int64_t integer_between(const Node& node, std::string_view name, int64_t low, int64_t high,
                        std::optional<int64_t> fallback) {
  const int64_t value = fallback ? node.integer_or(name, *fallback) : node.integer(name);
  const bool has_two = high == low + 1;
  require(value >= low && value <= high, "attribute '", name, "' is ", value, has_two ? ", not " : ", not between ",
          low, has_two ? " or " : " and ", high);
  return value;
}

ElementType type_attribute(const Node& node, std::string_view name, ElementType fallback) {
  return node.flag(name) ? element_type_from_number(node.integer(name)) : fallback;
}

ElementType floating_type_attribute(const Node& node, std::string_view name) {
  const ElementType type = node.has(name) ? element_type_from_number(node.integer(name)) : ElementType::kFloat32;
  require(is_floating(type), "attribute '", name, "' is ", type, ", not a floating-point type");
  return type;
}

}  // namespace assay
