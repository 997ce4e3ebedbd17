#include "conformance/subjects/seeded_inputs.h"

#include <algorithm>

#include <onnx/onnx_pb.h>

#include "absl/strings/match.h"
#include "conformance/subjects/decoder_inputs.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/random.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Of a tensor, or of the tensors in a sequence or an optional. Null if none is declared.
const std::vector<Dimension>* declared_shape(const ValueType& type) {
  return type.inner ? declared_shape(*type.inner) : type.shape ? &*type.shape : nullptr;
}

// A dimension with neither a size nor a name is called after its place, as in "mask:1".
ModelOutline with_named_dimensions(ModelOutline outline) {
  for (auto* inputs : {&outline.inputs, &outline.required_inputs}) {
    for (ValueInfo& input : *inputs) {
      for (size_t axis = 0; input.type.shape && axis < input.type.shape->size(); ++axis) {
        Dimension& dim = (*input.type.shape)[axis];
        if (dim.size < 0 && dim.name.empty()) dim.name = text(input.name, ":", axis);
      }
    }
  }
  return outline;
}

SymbolicSizes::Solution all_sizes(const ModelOutline& outline, const DecoderInputs& decoder,
                                  const DimensionSizes& asked, const Feeds& feeds) {
  SymbolicSizes sizes(asked);
  std::vector<std::string> names;
  for (const ValueInfo& input : outline.inputs) {
    const std::vector<Dimension>* shape = declared_shape(input.type);
    const auto given = feeds.find(input.name);
    const bool is_given = given != feeds.end() && given->second.kind() == ValueKind::kTensor;
    for (int64_t axis = 0; shape != nullptr && axis < std::ssize(*shape); ++axis) {
      const std::string& name = (*shape)[axis].name;
      if (name.empty()) continue;
      names.push_back(name);
      if (is_given && axis < given->second.tensor().rank()) sizes.suggest(name, given->second.tensor().dim(axis));
    }
  }
  const std::set<std::string> declared(names.begin(), names.end());
  for (const std::string& name : declared)
    std::ranges::copy(sizes.add_spelled_sum(name, declared), std::back_inserter(names));
  for (const auto& [name, size] : asked)
    require(std::ranges::count(names, name) > 0, "no input has a dimension named '", name, "'");
  decoder.constrain(sizes);
  return sizes.solve(names);
}

class Seeder {
 public:
  Seeder(const InputRoles& roles, const DecoderInputs& decoder, const DimensionSizes& sizes)
      : roles_(roles), decoder_(decoder), sizes_(sizes) {}

  Value draw(const std::string& name, const ValueType& type, Random& random) const {
    if (type.kind == ValueKind::kOptional) return draw(name, *type.inner, random);
    if (type.kind == ValueKind::kSequence) {
      Sequence sequence;
      while (sequence.items.size() < 3) sequence.items.push_back(draw(name, *type.inner, random));
      return sequence;
    }
    const ElementType element = type.element_type;
    require(type.kind == ValueKind::kTensor && (is_numeric(element) || element == ElementType::kString),
            "a value of type ", type, " must be given with --input");
    const Shape shape = concrete_shape(type);
    if (element == ElementType::kString) {
      Tensor strings(ElementType::kString, shape);
      for (std::string& word : strings.mutable_strings()) word = text(random.integer(0, 99));
      return strings;
    }
    const Array<double> values(element, shape);
    if (absl::StrContainsIgnoreCase(name, "mask")) {
      std::ranges::fill(values, 1);
    } else if (is_floating(element)) {
      for (double& value : values) value = random.real(element == ElementType::kFloat8E8M0 ? 0x1p-8 : -1, 1);
    } else {
      fill_integers(name, element, shape.empty() ? 1 : shape.back(), values.span(), random);
    }
    return rounded(values);
  }

 private:
  Shape concrete_shape(const ValueType& type) const {
    require(type.shape.has_value(), "it declares no shape, so it must be given with --input");
    Shape shape;
    for (const Dimension& dim : *type.shape)
      shape.push_back(dim.size >= 0 ? dim.size : dim.name.empty() ? 1 : sizes_.at(dim.name));
    return shape;
  }

  void fill_integers(const std::string& name, ElementType type, int64_t row, std::span<double> values,
                     Random& random) const {
    const std::vector<InputRoles::Use> uses = roles_.uses_of(name);
    const std::optional<int64_t> limit = roles_.index_limit(uses, sizes_);
    if (const auto count = decoder_.count_for(name, uses, sizes_)) {
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        const int64_t value = count->first + count->step * (i % row);
        require(limit == 1 || value < limit.value_or(INT64_MAX), "position ", value, " exceeds the model's table of ",
                limit.value_or(0), " positions: give smaller sizes with --dim, or the positions with --input");
        values[i] = static_cast<double>(value);
      }
      return;
    }
    // Bytes are pixels or quantized values; wider integers may be divisors or sizes.
    using Range = std::pair<int64_t, int64_t>;
    const auto [low, high] = type == ElementType::kBool                   ? Range(0, 1)
                             : InputRoles::any_is(uses, &Traits::lengths) ? Range(1, 1)
                             : limit                ? Range(0, std::min<uint64_t>(*limit - 1, largest_integer(type)))
                             : info(type).bits <= 8 ? Range(lowest_integer(type), largest_integer(type))
                                                    : Range(1, 9);
    for (double& value : values) value = static_cast<double>(random.integer(low, high));
  }

  const InputRoles& roles_;
  const DecoderInputs& decoder_;
  const DimensionSizes& sizes_;
};

}  // namespace

std::vector<std::string> add_seeded_inputs(const onnx::ModelProto& model, uint64_t seed, const DimensionSizes& sizes,
                                           Feeds& feeds) {
  const ModelOutline outline = with_named_dimensions(outline_of(model));
  const auto is_given = [&](const ValueInfo& input) { return feeds.contains(input.name); };
  if (sizes.empty() && std::ranges::all_of(outline.required_inputs, is_given)) return {};
  const InputRoles roles(model.graph());
  const DecoderInputs decoder(outline, roles);
  const SymbolicSizes::Solution solution = all_sizes(outline, decoder, sizes, feeds);
  const Seeder seeder(roles, decoder, solution.sizes);
  for (const ValueInfo& input : outline.required_inputs) {
    if (is_given(input)) continue;
    Random random(seed, input.name);
    feeds[input.name] =
        at_place(text("input '", input.name, "'"), [&] { return seeder.draw(input.name, input.type, random); });
  }
  return solution.guessed;
}

}  // namespace assay
