#include "reference_ops/bounds/variant.h"

#include <algorithm>

#include "reference_ops/bounds/lone_node.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {

Variant& Variant::set(std::string_view name, Attribute value) {
  std::erase_if(attributes_, [&](const auto& attribute) { return attribute.first == name; });
  attributes_.emplace_back(name, std::move(value));
  return *this;
}

Variant& Variant::change(std::initializer_list<std::string_view> names, double (*f)(double)) {
  for (auto& [name, attribute] : attributes_) {
    if (std::ranges::find(names, name) == names.end()) continue;
    if (auto* reals = std::get_if<std::vector<double>>(&attribute)) std::ranges::transform(*reals, reals->begin(), f);
    if (auto* tensor = std::get_if<Tensor>(&attribute))
      *tensor = map<double, double>(Tensor::like(*tensor, tensor->shape()), f, *tensor);
  }
  return *this;
}

Array<const double> Variant::run(const Tensor& x, int output) const {
  const NodeSpec& own = node_.spec();
  const NodeSpec spec{.op = own.op, .domain = own.domain, .version = own.version, .attributes = attributes_};
  const LoneNode run(spec, {x}, std::vector<bool>(output + 1, true));
  return widen<double>(run.output(output).tensor());
}

}  // namespace assay
