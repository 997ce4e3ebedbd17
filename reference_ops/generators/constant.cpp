#include <algorithm>

#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

Tensor make_strings(Shape shape, std::span<const std::string> values) {
  Tensor tensor(ElementType::kString, std::move(shape));
  std::ranges::copy(values, tensor.mutable_strings().begin());
  return tensor;
}

Tensor constant_value(const Node& node) {
  const auto& attributes = node.spec().attributes;
  require(attributes.size() == 1, "it must have exactly one attribute that gives its value, not ", attributes.size());
  const std::string& name = attributes.front().first;
  if (name == "value_int") return make_scalar(ElementType::kInt64, node.integer(name));
  if (name == "value_ints") return make_vector(node.integers(name));
  if (name == "value_float") return make_scalar(ElementType::kFloat32, node.real(name));
  if (name == "value_floats") {
    return make_tensor(ElementType::kFloat32, {std::ssize(node.reals(name))}, node.reals(name));
  }
  if (name == "value_string") return make_strings({}, {&node.string(name), 1});
  if (name == "value_strings") return make_strings({std::ssize(node.strings(name))}, node.strings(name));
  return node.tensor(name);
}

void constant(Node& node) {
  node.output(node.prepared([&] { return constant_value(node); }));
}

void constant_of_shape(Node& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : make_scalar(ElementType::kFloat32, 0.0);
  require(value.size() == 1, "attribute 'value' must have one element, not shape ", value.shape());
  node.output(broadcast_to(value.reshaped({}), node.input_integers(0)));
}

// A zero of the stated type.
void imply_value(StatedCase& stated) {
  if (stated.outputs[0].type) stated.imply("value", int64_t{0});
}

const Family kConstant("constants", [](Registry& registry) {
  registry.add("Constant", 1, constant);
  registry.add("ConstantOfShape", 9, constant_of_shape);
  registry.declare({"Constant"}, {.constant = true});
  registry.declare({"ConstantOfShape"}, {.shapes = {0}, .imply_settings = imply_value});
});

}  // namespace
}  // namespace assay
