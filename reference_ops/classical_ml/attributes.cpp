#include "reference_ops/classical_ml/attributes.h"

#include <algorithm>

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Tensor string_vector(std::span<const std::string> strings) {
  Tensor vector(ElementType::kString, {std::ssize(strings)});
  std::ranges::copy(strings, vector.mutable_strings().begin());
  return vector;
}

Tensor as_vector(const std::string& name, const Attribute& attribute) {
  if (const auto* tensor = std::get_if<Tensor>(&attribute)) return tensor->reshaped({tensor->size()});
  if (const auto* integers = std::get_if<Ints>(&attribute)) return make_vector(*integers);
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return make_vector({*integer});
  if (const auto* strings = std::get_if<std::vector<std::string>>(&attribute)) return string_vector(*strings);
  if (const auto* string = std::get_if<std::string>(&attribute)) return string_vector({string, 1});
  if (const auto* real = std::get_if<double>(&attribute))
    return make_scalar(ElementType::kFloat32, *real).reshaped({1});
  const auto* reals = std::get_if<std::vector<double>>(&attribute);
  require(reals != nullptr, "attribute '", name, "' must be a list");
  return make_tensor(ElementType::kFloat32, {std::ssize(*reals)}, *reals);
}

std::string quoted(AttributeNames names) {
  std::string list;
  for (const std::string_view name : names) list += text(list.empty() ? "'" : ", '", name, "'");
  return list;
}

}  // namespace

std::optional<Tensor> optional_list(const Node& node, AttributeNames names) {
  std::optional<Tensor> found;
  for (const auto& [name, attribute] : node.spec().attributes) {
    if (std::ranges::find(names, name) == names.end()) continue;
    Tensor list = as_vector(name, attribute);
    if (!found || found->size() == 0) {
      found = std::move(list);
    } else if (list.size() > 0) {
      invalid("only one of the attributes ", quoted(names), " may be set");
    }
  }
  return found;
}

Tensor required_list(const Node& node, AttributeNames names) {
  std::optional<Tensor> list = optional_list(node, names);
  if (!list) invalid(names.size() > 1 ? "it needs one of the attributes " : "it needs attribute ", quoted(names));
  return *std::move(list);
}

Array<const double> real_list(const Node& node, AttributeNames names) {
  return widen<double>(optional_list(node, names).value_or(Tensor(ElementType::kFloat64, {0})));
}

void require_length(std::string_view attribute, int64_t length, int64_t wanted) {
  require(length == wanted, "attribute '", attribute, "' has ", length, " values, but needs ", wanted);
}

}  // namespace assay
