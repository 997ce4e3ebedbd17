#include "reference_ops/core/node.h"

#include "reference_ops/primitives/convert.h"

namespace assay {

const Value& Node::value(int i) const {
  require(has_input(i), "input ", i, " is missing");
  return *inputs_[i].value;
}

std::vector<Tensor> Node::inputs(int first) const {
  std::vector<Tensor> tensors;
  for (int i = first; i < input_count(); ++i) tensors.push_back(input(i));
  return tensors;
}

Value Node::take(int i) {
  const Value& held = value(i);
  return inputs_[i].last_use ? std::exchange(*inputs_[i].value, Value()) : held;
}

Ints Node::input_integers(int i) const {
  const Tensor& list = input(i);
  require(list.rank() <= 1, "input ", i, " must be a vector, not of shape ", list.shape());
  if (list.rank() == 0) deviation(text("input ", i, " is a scalar where a vector is expected"));
  return to_integers(list);
}

const Tensor& Node::input_scalar(int i) const {
  const Tensor& scalar = input(i);
  require(scalar.size() == 1, "input ", i, " must be a scalar, not of shape ", scalar.shape());
  if (scalar.rank() > 0) deviation(text("input ", i, " is a one-element tensor where a scalar is expected"));
  return scalar;
}

int64_t Node::input_integer(int i) const { return to_integers(input_scalar(i))[0]; }
double Node::input_real(int i) const { return element<double>(rounded(input_scalar(i))); }

const Attribute* Node::find(std::string_view name) const {
  for (const auto& [key, attribute] : spec_.attributes) {
    if (key == name) return &attribute;
  }
  return nullptr;
}

template <class T>
const T& Node::attribute(std::string_view name, std::string_view description) const {
  const Attribute* found = find(name);
  require(found != nullptr, "attribute '", name, "' is missing");
  require(std::holds_alternative<T>(*found), "attribute '", name, "' must be ", description);
  return std::get<T>(*found);
}

int64_t Node::integer(std::string_view name) const { return attribute<int64_t>(name, "an integer"); }
double Node::real(std::string_view name) const { return attribute<double>(name, "a float"); }
const std::string& Node::string(std::string_view name) const { return attribute<std::string>(name, "a string"); }
const Tensor& Node::tensor(std::string_view name) const { return attribute<Tensor>(name, "a tensor"); }
const Ints& Node::integers(std::string_view name) const { return attribute<Ints>(name, "a list of integers"); }
const ValueType& Node::type(std::string_view name) const { return attribute<ValueType>(name, "a type"); }

const std::vector<double>& Node::reals(std::string_view name) const {
  return attribute<std::vector<double>>(name, "a list of floats");
}

const std::vector<std::string>& Node::strings(std::string_view name) const {
  return attribute<std::vector<std::string>>(name, "a list of strings");
}

const Subgraph& Node::graph(std::string_view name) const {
  return *attribute<std::shared_ptr<const Subgraph>>(name, "a graph");
}

std::string Node::string_or(std::string_view name, std::string_view fallback) const {
  return has(name) ? string(name) : std::string(fallback);
}

Ints Node::integers_or(std::string_view name, Ints fallback) const {
  if (has(name)) return integers(name);
  return fallback;
}

int Node::choice_index(std::string_view name, std::initializer_list<std::string_view> options) const {
  if (!has(name)) return 0;
  const std::string& given = string(name);
  for (const std::string_view& option : options) {
    if (option == given) return static_cast<int>(&option - options.begin());
  }
  std::string known;
  for (const std::string_view option : options) known += text(known.empty() ? "" : ", ", option);
  invalid("attribute '", name, "' is '", given, "', not one of ", known);
}

Tensor Node::allocate(ElementType type, Shape shape) const {
  const bool unrounded = is_floating(type) && precision() == Precision::kDouble;
  return {type, unrounded ? ElementType::kFloat64 : type, std::move(shape)};
}

void Node::output(int i, Value result) {
  if (!wants_output(i)) return;
  if (result.kind() == ValueKind::kTensor) {
    const Tensor& tensor = result.tensor();
    const bool stays_wide =
        tensor.storage() == ElementType::kFloat64 && is_floating(tensor.type()) && precision() == Precision::kDouble;
    if (tensor.storage() != tensor.type() && !stays_wide) result = rounded(tensor);
  }
  *outputs_[i] = std::move(result);
}

const void* Node::prepare(FunctionRef<std::shared_ptr<const void>()> make) const {
  const std::lock_guard lock(spec_.preparing);
  if (!spec_.prepared) spec_.prepared = make();
  return spec_.prepared.get();
}

}  // namespace assay
