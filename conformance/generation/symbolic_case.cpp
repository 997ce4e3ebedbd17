#include "conformance/generation/symbolic_case.h"

#include <onnx/defs/schema.h>
#include <onnx/shape_inference/implementation.h>

#include "conformance/generation/data_sets.h"
#include "conformance/generation/draft_model.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/traits.h"

namespace assay {
namespace {

// For each size that is tried.
constexpr int kSizeAttempts = 24;
constexpr int64_t kAnyOtherSize = -1;

using Inputs = std::vector<Draft::Input>;

bool is_fed_tensor(const Draft::Input& input) { return !input.constant && input.value.kind() == ValueKind::kTensor; }

bool has_same_form(const Value& a, const Value& b) {
  return a.kind() == b.kind() && a.element_type() == b.element_type() &&
         (a.kind() != ValueKind::kTensor || a.tensor().rank() == b.tensor().rank());
}

bool has_other_shape(const Value& a, const Value& b) {
  return a.kind() == ValueKind::kTensor && a.tensor().shape() != b.tensor().shape();
}

class DataSetDrawer {
 public:
  DataSetDrawer(const DrawnCase& drawn, const Draft& draft, const CaseOrder& order, Random random)
      : drawn_(drawn),
        draft_(draft),
        order_(order),
        op_(qualified_name(order.schema->domain(), order.schema->Name())),
        traits_(traits_of(op_)),
        random_(random) {}

  // With that size along some axis if it can be, and otherwise with any.
  std::optional<Golden> draw(int64_t preferred) {
    for (const int64_t size : {preferred, kAnyOtherSize}) {
      for (int attempt = 0; attempt < kSizeAttempts; ++attempt) {
        std::optional<Inputs> inputs = resized(size);
        // Only the recipe knows other values for shapes, or how several sizes depend on each other.
        if (!inputs || (attempt < kSizeAttempts * 2 / 3) != traits_.shapes.empty()) inputs = redrawn(inputs);
        if (std::optional<Golden> golden = inputs ? golden_for(*inputs) : std::nullopt) return golden;
      }
    }
    return std::nullopt;
  }

 private:
  // Changes one axis of the first input that has any, and others of the same size.
  std::optional<Inputs> resized(int64_t size) {
    Inputs inputs = draft_.inputs();
    const double share_that_follows = random_.chance() ? 1 : 0.5;
    std::optional<int64_t> old;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      if (!is_fed_tensor(inputs[i]) || traits_.shapes.has(i) || inputs[i].value.tensor().rank() == 0) continue;
      Shape shape = inputs[i].value.tensor().shape();
      if (old) {
        for (int64_t& dim : shape) dim = dim == *old && random_.chance(share_that_follows) ? size : dim;
      } else {
        int64_t& dim = shape[random_.chance() ? 0 : random_.integer(0, std::ssize(shape) - 1)];
        if (size == kAnyOtherSize) size = dim + random_.integer(1, 4);
        old = std::exchange(dim, size);
      }
      inputs[i].value = resampled(inputs[i].value.tensor(), shape, random_);
    }
    return old && old != size ? std::optional(inputs) : std::nullopt;
  }

  // The fed inputs of another draft, which follows the first input of `like`.
  std::optional<Inputs> redrawn(const std::optional<Inputs>& like) {
    const bool follows = like && is_fed_tensor(like->front()) && !traits_.shapes.has(0);
    const Flavour flavour = follows && like->front().value.tensor().size() == 0 ? Flavour::kEmpty : Flavour::kVaried;
    Draft other(draft_.form(), order_.type, flavour, Random(random_.bits()), 0);
    if (follows) other.fit_to(like->front().value.tensor());
    try {
      Recipes::find(op_)(other);
    } catch (const Draft::Skipped&) {
      return std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
    Inputs inputs = draft_.inputs();
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].value.present() || inputs[i].constant) continue;
      if (i >= other.inputs().size() || !has_same_form(other.inputs()[i].value, inputs[i].value)) return std::nullopt;
      inputs[i] = other.inputs()[i];
    }
    return inputs;
  }

  // Empty unless the node is as valid on these inputs as on the first, and some shape differs.
  std::optional<Golden> golden_for(const Inputs& inputs) const {
    Subject subject = drawn_.subject;
    subject.model = std::make_shared<onnx::ModelProto>(*subject.model);
    onnx::GraphProto& graph = *subject.model->mutable_graph();
    bool differs = false;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const auto fed = subject.feeds.find(graph.node(0).input(i));
      if (fed == subject.feeds.end()) continue;
      differs |= has_other_shape(fed->second, inputs[i].value);
      fed->second = inputs[i].value;
    }
    for (onnx::ValueInfoProto& input : *graph.mutable_input())
      declare_as(input.name(), type_of(subject.feeds.at(input.name())), input);
    for (onnx::ValueInfoProto& output : *graph.mutable_output()) output.clear_type();
    try {
      Golden golden = compute_golden(subject, drawn_.settings);
      const std::vector<Value> outputs = golden.output_values();
      const std::vector<Value> first = drawn_.goldens[0].output_values();
      if (!std::ranges::equal(outputs, first, has_same_form) || golden.demands_no_values() ||
          vanishes(traits_, subject.feeds, outputs) || golden.notes.size() > drawn_.goldens[0].notes.size())
        return std::nullopt;
      declare_outputs(*subject.model, outputs);
      onnx::shape_inference::InferShapes(*subject.model, schema_registry(),
                                         onnx::ShapeInferenceOptions(/*check_type_val=*/false, /*strict_mode_val=*/1));
      differs |= !std::ranges::equal(outputs, first, std::not_fn(has_other_shape));
      return differs ? std::optional(std::move(golden)) : std::nullopt;
    } catch (const std::runtime_error&) {
      return std::nullopt;
    }
  }

  const DrawnCase& drawn_;
  const Draft& draft_;
  const CaseOrder& order_;
  std::string op_;
  const Traits& traits_;
  Random random_;
};

void declare_for_all(const std::vector<Golden>& goldens, NamedValues Golden::* values, Symbols* symbols,
                     google::protobuf::RepeatedPtrField<onnx::ValueInfoProto>& declarations) {
  for (int i = 0; i < declarations.size(); ++i) {
    std::vector<Value> sets;
    sets.reserve(goldens.size());
    for (const Golden& golden : goldens) sets.push_back((golden.*values)[i].second);
    declare_as(declarations[i].name(), common_type(sets, symbols), declarations[i]);
  }
}

}  // namespace

bool add_data_sets(DrawnCase& drawn, const Draft& draft, const CaseOrder& order, Random random) {
  DataSetDrawer drawer(drawn, draft, order, random);
  for (const int64_t size : {1, 0}) {
    std::optional<Golden> golden = drawer.draw(size);
    if (!golden) return false;
    drawn.goldens.push_back(*std::move(golden));
  }
  onnx::GraphProto& graph = *drawn.subject.model->mutable_graph();
  Symbols symbols;
  declare_for_all(drawn.goldens, &Golden::inputs, &symbols, *graph.mutable_input());
  declare_for_all(drawn.goldens, &Golden::outputs, &symbols, *graph.mutable_output());
  drawn.subject.outline = outline_of(*drawn.subject.model);
  return true;
}

}  // namespace assay
