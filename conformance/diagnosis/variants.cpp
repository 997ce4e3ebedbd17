#include "conformance/diagnosis/variants.h"

#include <onnx/onnx_pb.h>

#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/trial.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// A node's small companions of a shape (OneHot's values, Pad's constant) go with it.
bool freeze_shapes(Subject& subject) {
  const auto& nodes = subject.model->graph().node();
  std::set<std::string> needed;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Traits& traits = traits_of(node->domain(), node->op_type());
    bool wanted = std::ranges::any_of(node->output(), [&](const std::string& name) { return needed.contains(name); });
    for (int i = 0; i < node->input_size(); ++i) {
      wanted |= traits.shapes.has(i);
      if (wanted && !traits.shape_only.has(i) && !node->input(i).empty()) needed.insert(node->input(i));
    }
  }
  std::erase_if(needed, [&](const std::string& name) {
    return !subject.feeds.contains(name) || subject.feeds.at(name).kind() != ValueKind::kTensor;
  });
  for (const std::string& name : needed) freeze_input(subject, name);
  return !needed.empty();
}

bool retype_floats(Subject& subject) {
  bool changed = false;
  const auto is_other_float = [&](int64_t number) {
    const auto type = static_cast<ElementType>(number);
    const bool other = type == ElementType::kFloat16 || type == ElementType::kBfloat16 || type == ElementType::kFloat64;
    changed |= other;
    return other;
  };
  const auto retype = [&](onnx::TensorProto& proto) {
    if (!is_other_float(proto.data_type())) return;
    onnx::TensorProto retyped;
    retyped.set_name(proto.name());
    tensor_to_proto(converted(tensor_from_proto(proto), ElementType::kFloat32), retyped);
    proto = retyped;
  };
  for (auto& [name, value] : subject.feeds) {
    if (value.kind() == ValueKind::kTensor && is_other_float(static_cast<int>(value.element_type())))
      value = converted(value.tensor(), ElementType::kFloat32);
  }
  onnx::GraphProto& graph = *subject.model->mutable_graph();
  std::ranges::for_each(*graph.mutable_initializer(), retype);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      const bool names_type =
          attribute.name() == "to" || attribute.name() == "dtype" || attribute.name() == "output_datatype";
      if (attribute.has_t()) retype(*attribute.mutable_t());
      if (names_type && is_other_float(attribute.i())) attribute.set_i(onnx::TensorProto::FLOAT);
    }
  }
  return changed;
}

bool expand_functions(Subject& subject) {
  inline_functions(subject, true);
  return outline_of(*subject.model).ops != subject.outline.ops;
}

}  // namespace

std::string cause_by_variant(const CaseFolder& folder, Worker& worker) {
  const absl::StatusOr<Subject> original = guarded([&] { return Subject::open({folder.path}); });
  const auto passes_after = [&](bool (*edit)(Subject&)) {
    absl::StatusOr<std::optional<Subject>> variant = guarded([&]() -> std::optional<Subject> {
      Subject copy = editable_copy(value_or_throw(original));
      if (!edit(copy)) return std::nullopt;
      tidy_up(copy);
      return copy;
    });
    const std::optional<Reply> reply = variant.ok() && *variant ? try_on_backend(**variant, worker, {}) : std::nullopt;
    return reply && reply->outcome == Outcome::kPass;
  };
  for (const auto& [edit, cause] : {std::pair(freeze_shapes, "needs constant shape inputs"),
                                    {retype_floats, "needs float32"},
                                    {expand_functions, "needs functions inlined"}}) {
    // A variant is judged by bounds, not by the case's own data, so it shows something only if the unchanged case fails
    // so too.
    if (passes_after(edit)) return passes_after([](Subject&) { return true; }) ? "" : cause;
  }
  return "";
}

}  // namespace assay
