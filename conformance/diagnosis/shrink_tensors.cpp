#include <cmath>

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/shrink_steps.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

using Tensors = std::map<std::string, Tensor>;
using Axis = std::pair<std::string, int64_t>;

constexpr int64_t kLongestShapeVector = 16;
// Subsets of the axes of one size are all tried up to this many axes; past it, only each alone and all together.
constexpr size_t kMostAxesCombined = 5;

// The fed ones and the initializers.
Tensors tensors_of(const Subject& subject) {
  Tensors tensors;
  for (const auto& [name, value] : subject.feeds) {
    if (value.kind() == ValueKind::kTensor) tensors[name] = value.tensor();
  }
  for (const auto& proto : subject.model->graph().initializer())
    tensors.emplace(proto.name(), tensor_from_proto(proto, {subject.model, subject.folder()}));
  return tensors;
}

Subject with_tensors(const Subject& subject, const Tensors& changed) {
  Subject copy = editable_copy(subject);
  for (const auto& [name, tensor] : changed) {
    copy.feeds[name] = tensor;
    if (!subject.feeds.contains(name)) freeze_input(copy, name);
  }
  return copy;
}

// A size may also be spelled out: as a group count, a kernel's shape, the target of a Reshape.
Subject with_size_renamed(const Subject& subject, Tensors changed, int64_t from, int64_t to) {
  for (const auto& [name, tensor] : tensors_of(subject)) {
    if (changed.contains(name) || tensor.type() != ElementType::kInt64 || tensor.size() > kLongestShapeVector) continue;
    Ints values = to_integers(tensor);
    std::ranges::replace(values, from, to);
    changed[name] = make_tensor(tensor.type(), tensor.shape(), values);
  }
  Subject copy = with_tensors(subject, changed);
  for (onnx::NodeProto& node : *copy.model->mutable_graph()->mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      const bool is_size =
          attribute.name() == "group" || attribute.name().ends_with("_size") || attribute.name().starts_with("num_");
      if (is_size && attribute.i() == from) attribute.set_i(to);
      if (attribute.name() == "kernel_shape") std::ranges::replace(*attribute.mutable_ints(), from, to);
    }
  }
  return copy;
}

std::vector<std::vector<Axis>> choices_among(const std::vector<Axis>& axes) {
  std::vector<std::vector<Axis>> choices = {axes};
  if (axes.size() > kMostAxesCombined) {
    for (const Axis& axis : axes) choices.push_back({axis});
    return choices;
  }
  for (unsigned mask = (1U << axes.size()) - 2; mask > 0; --mask) {
    choices.emplace_back();
    for (size_t i = 0; i < axes.size(); ++i) {
      if ((mask >> i & 1) != 0) choices.back().push_back(axes[i]);
    }
  }
  return choices;
}

// Of the same type, from the simplest on. Zeros stay and none is added. The same goes for the ones of a constant.
std::vector<Tensor> simpler_forms(const Tensor& tensor, bool is_constant) {
  const auto mapped = [&](auto formula) {
    return map<double, double>(Tensor(tensor.type(), tensor.shape()), formula, tensor);
  };
  std::vector<Tensor> forms;
  if (!is_constant) forms.push_back(mapped([](double x) { return x == 0 ? 0 : 1; }));
  if (!is_floating(tensor.type())) {
    forms.push_back(mapped([=](double x) { return std::fabs(x) > (is_constant ? 3 : 1) ? std::trunc(x / 2) : x; }));
    return forms;
  }
  for (const double steps : {1.0, 4.0, 64.0}) {
    forms.push_back(mapped([=](double x) {
      if (x == 0 || std::fabs(x) == 1 || !std::isfinite(x * steps)) return x;
      const double size = std::max(std::nearbyint(std::fabs(x) * steps), 1.0) / steps;
      return std::copysign(is_constant && size == 1 ? 1 + 1 / steps : size, x);
    }));
  }
  return forms;
}

}  // namespace

bool shrink_shapes(const Subject& subject, Accept accept) {
  const Tensors tensors = tensors_of(subject);
  std::map<int64_t, std::vector<Axis>, std::greater<>> by_size;
  for (const auto& [name, tensor] : tensors) {
    for (int64_t axis = 0; axis < tensor.rank(); ++axis) {
      if (tensor.dim(axis) > 1) by_size[tensor.dim(axis)].emplace_back(name, axis);
    }
  }
  // Halving every size comes before taking one element off any.
  for (const bool bold : {true, false}) {
    for (const auto& [size, axes] : by_size) {
      for (const int64_t smaller :
           bold ? std::set{int64_t{1}, std::min<int64_t>(size - 1, 2), (size + 1) / 2} : std::set{size - 1}) {
        for (const std::vector<Axis>& choice : choices_among(axes)) {
          for (const int64_t start : {int64_t{0}, size - smaller}) {
            Tensors changed;
            for (const auto& [name, axis] : choice)
              changed[name] =
                  slice_axis(changed.contains(name) ? changed[name] : tensors.at(name), axis, start, smaller);
            if (accept(with_tensors(subject, changed)) || accept(with_size_renamed(subject, changed, size, smaller)))
              return true;
          }
        }
      }
    }
  }
  return false;
}

bool use_common_type(const Subject& subject, Accept accept) {
  const auto is_other = [](ElementType type) {
    return is_floating(type) && info(type).bytes > 1 && type != ElementType::kFloat32;
  };
  Tensors changed;
  for (const auto& [name, tensor] : tensors_of(subject)) {
    if (is_other(tensor.type())) changed[name] = converted(tensor, ElementType::kFloat32);
  }
  return !changed.empty() && accept(with_tensors(subject, changed));
}

bool use_equal_sizes(const Subject& subject, Accept accept) {
  Random random(0);
  Tensors changed;
  for (const auto& [name, tensor] : tensors_of(subject)) {
    const Shape shape(tensor.rank(), 2);
    if (tensor.type() != ElementType::kInt64 && tensor.shape() != shape)
      changed[name] = draw_tensor(random, tensor.type(), shape, 0.25, 4);
  }
  return !changed.empty() && accept(with_tensors(subject, changed));
}

bool simplify_values(const Subject& subject, Accept accept) {
  for (const auto& [name, tensor] : tensors_of(subject)) {
    if (!is_numeric(tensor.type())) continue;
    for (const Tensor& form : simpler_forms(tensor, !subject.feeds.contains(name) || tensor.rank() == 0)) {
      if (std::equal(form.bytes(), form.bytes(form.size()), tensor.bytes())) break;
      if (accept(with_tensors(subject, {{name, form}}))) return true;
    }
  }
  return false;
}

}  // namespace assay
