#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/key_index.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// `positions` are those of the last of equal keys. Under the other reading, they become those of the first.
void settle_repeats(const Node& node, const KeyIndex& keys, const Array<int64_t>& positions) {
  if (!keys.has_repeats() || node.reading(2, "if a key is repeated, its last occurrence is used") == 0) return;
  const Array<int64_t> last = keys.find(keys.keys());
  Ints first(last.size());
  for (int64_t i = last.size(); i-- > 0;) first[last[i]] = i;
  for (int64_t& position : positions) position = position == KeyIndex::kAbsent ? position : first[position];
}

// Keys, a value for each, and a value for everything else.
class Dictionary {
 public:
  Dictionary(KeyIndex keys, const Tensor& values, const Tensor& fallback) : keys_(std::move(keys)) {
    require(keys_.keys().size() == values.size(), "it has ", keys_.keys().size(), " keys, but ", values.size(),
            " values");
    values_ = concatenate({fallback, values}, 0);
  }

  Tensor translate(const Node& node) const {
    const Tensor& x = node.input(0);
    const Array<int64_t> positions = keys_.find(x);
    if (x.type() != keys_.keys().type())
      node.deviation(text("the input is ", x.type(), ", but the keys are ", keys_.keys().type()));
    if (node.version() < 4) settle_repeats(node, keys_, positions);
    for (int64_t& position : positions) position -= KeyIndex::kAbsent;
    return take(values_, 0, positions.span()).reshaped(x.shape());
  }

 private:
  KeyIndex keys_;
  Tensor values_;  // the fallback comes first
};

Tensor default_for(const Node& node, ElementType type) {
  if (const std::optional<Tensor> given = optional_list(node, {"default_tensor"})) {
    require_length("default_tensor", given->size(), 1);
    require(given->type() == type, "attribute 'default_tensor' is ", given->type(), ", but the values are ", type);
    return *given;
  }
  if (type == ElementType::kString) return required_list(node, {"default_string"});
  return converted(required_list(node, {is_floating(type) ? "default_float" : "default_int64"}), type);
}

// The input's type gives the direction: with the schema's defaults, both default attributes are always set.
void translate_either_way(Node& node, FunctionRef<Tensor()> strings, FunctionRef<Tensor()> integers) {
  const auto& [to_integers, to_strings] = node.prepared([&] {
    return std::pair(Dictionary(KeyIndex(strings()), integers(), default_for(node, ElementType::kInt64)),
                     Dictionary(KeyIndex(integers()), strings(), default_for(node, ElementType::kString)));
  });
  node.output((node.input(0).type() == ElementType::kString ? to_integers : to_strings).translate(node));
}

void category_mapper(Node& node) {
  translate_either_way(
      node, [&] { return required_list(node, {"cats_strings"}); },
      [&] { return required_list(node, {"cats_int64s"}); });
}

void label_encoder_by_position(Node& node) {
  const auto classes = [&] { return required_list(node, {"classes_strings"}); };
  translate_either_way(node, classes, [&] { return make_vector(count_up(classes().size())); });
}

void label_encoder(Node& node) {
  const Dictionary& dictionary = node.prepared([&] {
    const Tensor keys = required_list(node, {"keys_int64s", "keys_floats", "keys_strings", "keys_tensor"});
    const Tensor values = required_list(node, {"values_int64s", "values_floats", "values_strings", "values_tensor"});
    // Version 2 compares bits.
    const auto zeros = node.version() < 4 ? KeyIndex::Zeros::kSigned : KeyIndex::Zeros::kEqual;
    return Dictionary(KeyIndex(keys, zeros), values, default_for(node, values.type()));
  });
  node.output(dictionary.translate(node));
}

// Reals are truncated. One that no int64 holds is in no category.
Array<int64_t> find_categories(const KeyIndex& categories, const Tensor& x) {
  if (x.type() == ElementType::kString) return categories.find(x);
  Array<int64_t> positions = categories.find(converted(rounded(x), ElementType::kInt64));
  const Array<const double> values = widen<double>(rounded(x));
  for (int64_t i = 0; i < x.size() && !is_signed(x.type()); ++i) {
    if (!(values[i] >= -0x1p63 && values[i] < 0x1p63)) positions[i] = KeyIndex::kAbsent;
  }
  return positions;
}

void one_hot_encoder(Node& node) {
  const KeyIndex& categories =
      node.prepared([&] { return KeyIndex(required_list(node, {"cats_int64s", "cats_strings"})); });

  const Tensor& x = node.input(0);
  const int64_t width = categories.keys().size();
  const bool allows_unknown = node.flag("zeros");
  const Array<int64_t> positions = find_categories(categories, x);
  settle_repeats(node, categories, positions);
  Tensor y = Tensor::zeros(ElementType::kFloat32, joined(x.shape(), {width}));
  constexpr double kOne = 1;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (positions[i] != KeyIndex::kAbsent) {
      write(std::span(&kOne, 1), y, i * width + positions[i]);
    } else {
      require(allows_unknown, "element ", i, " is in no category, and attribute 'zeros' is 0");
    }
  }
  node.output(y);
}

const Family kEncoders("encoders", [](Registry& registry) {
  registry.add("ai.onnx.ml.CategoryMapper", 1, category_mapper);
  registry.add("ai.onnx.ml.LabelEncoder", 1, label_encoder_by_position);
  registry.add("ai.onnx.ml.LabelEncoder", 2, label_encoder);
  registry.add("ai.onnx.ml.OneHotEncoder", 1, one_hot_encoder);
  registry.declare({"ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder"}, {.step = true});
});

}  // namespace
}  // namespace assay
