#include "conformance/subjects/seeded_inputs.h"

#include <onnx/onnx_pb.h>

#include <set>

#include "absl/strings/match.h"
#include "interpreter/common/status.h"
#include "interpreter/outline.h"
#include "reference_ops/base/random.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Shape concrete_shape(const ValueType& type, const DimensionSizes& sizes) {
  require(type.shape.has_value(), "it declares no shape, so it must be given with --input");
  Shape shape;
  for (const Dimension& dim : *type.shape)
    shape.push_back(dim.size >= 0 ? dim.size : sizes.contains(dim.name) ? sizes.at(dim.name) : 1);
  return shape;
}

// The values that an integer input may take, from the operators that it reaches unchanged.
class IntegerRanges {
 public:
  IntegerRanges(const onnx::GraphProto& graph, const ModelOutline& outline, const DimensionSizes& sizes)
      : graph_(graph) {
    for (const ValueInfo& input : outline.inputs) {
      if (input.type.shape) shapes_[input.name] = concrete_shape(input.type, sizes);
    }
    for (const auto& tensor : graph.initializer())
      shapes_[tensor.name()] = {tensor.dims().begin(), tensor.dims().end()};
    // A table is often a Constant, or stored in a narrower type.
    static const std::set<std::string> kKeepShape = {"Identity", "Cast", "DequantizeLinear"};
    for (const onnx::NodeProto& node : graph.node()) {
      if (node.output_size() != 1) continue;
      if (node.op_type() == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t())
        shapes_[node.output(0)] = {node.attribute(0).t().dims().begin(), node.attribute(0).t().dims().end()};
      if (kKeepShape.contains(node.op_type()) && node.input_size() > 0 && shapes_.contains(node.input(0)))
        shapes_[node.output(0)] = shapes_.at(node.input(0));
    }
  }

  std::pair<int64_t, int64_t> of(const ValueInfo& input) const {
    if (absl::StrContainsIgnoreCase(input.name, "mask")) return {1, 1};
    if (input.type.element_type == ElementType::kBool) return {0, 1};
    static const std::set<std::string> kKeepValues = {"Identity",  "Cast",      "Reshape", "Flatten", "Squeeze",
                                                      "Unsqueeze", "Transpose", "Expand",  "Slice"};
    static const std::set<std::string> kLookUp = {"Gather",
                                                  "GatherElements",
                                                  "GatherND",
                                                  "Scatter",
                                                  "ScatterElements",
                                                  "ScatterND",
                                                  "NegativeLogLikelihoodLoss",
                                                  "SoftmaxCrossEntropyLoss"};
    std::set<std::string> names = {input.name};
    std::optional<int64_t> limit;
    for (const onnx::NodeProto& node : graph_.node()) {
      const auto reads = [&](int i) { return i < node.input_size() && names.contains(node.input(i)); };
      if (reads(0) && kKeepValues.contains(node.op_type())) names.insert(node.output().begin(), node.output().end());
      if (reads(1) && kLookUp.contains(node.op_type())) limit = std::min(limit.value_or(INT64_MAX), table_size(node));
      if (reads(4) && (node.op_type() == "LSTM" || node.op_type() == "GRU" || node.op_type() == "RNN")) return {1, 1};
    }
    const ElementType type = input.type.element_type;
    if (limit) return {0, std::min<uint64_t>(std::max<int64_t>(*limit, 1) - 1, largest_integer(type))};
    // Bytes are pixels or quantized values; wider integers may be divisors or sizes.
    return info(type).bits <= 8 ? std::pair<int64_t, int64_t>(lowest_integer(type), largest_integer(type))
                                : std::pair<int64_t, int64_t>(1, 9);
  }

 private:
  // 1 where it is not known.
  int64_t table_size(const onnx::NodeProto& node) const {
    const auto known = shapes_.find(node.input(0));
    if (known == shapes_.end() || known->second.empty()) return 1;
    const Shape& shape = known->second;
    if (node.op_type().ends_with("ND")) return std::ranges::min(shape);
    int64_t axis = node.op_type().ends_with("Loss") ? 1 : 0;
    for (const auto& attribute : node.attribute()) axis = attribute.name() == "axis" ? attribute.i() : axis;
    return shape[normalize_axis(axis, std::ssize(shape))];
  }

  const onnx::GraphProto& graph_;
  std::map<std::string, Shape> shapes_;
};

Value draw(const ValueInfo& input, const DimensionSizes& sizes, const IntegerRanges& ranges, Random& random) {
  const ValueType& type = input.type;
  if (type.kind == ValueKind::kOptional) return draw({input.name, *type.inner}, sizes, ranges, random);
  if (type.kind == ValueKind::kSequence) {
    Sequence sequence;
    while (sequence.items.size() < 3) sequence.items.push_back(draw({input.name, *type.inner}, sizes, ranges, random));
    return sequence;
  }
  require(
      type.kind == ValueKind::kTensor && (is_numeric(type.element_type) || type.element_type == ElementType::kString),
      "a value of type ", type, " must be given with --input");
  const Shape shape = concrete_shape(type, sizes);
  if (type.element_type == ElementType::kString) {
    Tensor strings(ElementType::kString, shape);
    for (std::string& element : strings.mutable_strings()) element = text(random.integer(0, 99));
    return strings;
  }
  const Array<double> values(type.element_type, shape);
  if (is_floating(type.element_type)) {
    const double low = type.element_type == ElementType::kFloat8E8M0 ? 0x1p-8 : -1;
    const bool is_mask = absl::StrContainsIgnoreCase(input.name, "mask");
    for (double& value : values) value = is_mask ? 1 : random.real(low, 1);
  } else {
    const auto [low, high] = ranges.of(input);
    for (double& value : values) value = static_cast<double>(random.integer(low, high));
  }
  return rounded(values);
}

}  // namespace

void add_seeded_inputs(const onnx::ModelProto& model, uint64_t seed, DimensionSizes sizes, Feeds& feeds) {
  const ModelOutline outline = outline_of(model);
  std::set<std::string> symbols;
  for (const ValueInfo& input : outline.inputs) {
    const ValueType& type = input.type.inner ? *input.type.inner : input.type;
    const auto given = feeds.find(input.name);
    for (int64_t axis = 0; type.shape && axis < std::ssize(*type.shape); ++axis) {
      const std::string& symbol = (*type.shape)[axis].name;
      symbols.insert(symbol);
      const bool known =
          given != feeds.end() && given->second.kind() == ValueKind::kTensor && axis < given->second.tensor().rank();
      if (known && !symbol.empty()) sizes.emplace(symbol, given->second.tensor().dim(axis));
    }
  }
  for (const auto& [symbol, size] : sizes)
    require(symbols.contains(symbol), "no input has a dimension named '", symbol, "'");

  const IntegerRanges ranges(model.graph(), outline, sizes);
  for (const ValueInfo& input : outline.required_inputs) {
    if (feeds.contains(input.name)) continue;
    Random random(seed, input.name);
    feeds[input.name] = at_place(text("input '", input.name, "'"), [&] { return draw(input, sizes, ranges, random); });
  }
}

}  // namespace assay
