#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/classical_ml/key_index.h"
#include "reference_ops/conversion/cast.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

Tensor as_row(const Tensor& vector) { return vector.reshaped({1, vector.size()}); }

void cast_map(Node& node) {
  constexpr ElementType kTypes[] = {ElementType::kFloat32, ElementType::kString, ElementType::kInt64};
  const ElementType type = kTypes[node.choice_index("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const bool sparse = node.choice<bool>("map_form", {"DENSE", "SPARSE"});
  const Map& map = node.value(0).map();
  const Ints keys = to_integers(map.keys);
  const Tensor values = cast(node, map.values, type);
  const auto output = [&](const Tensor& vector) {
    node.output(node.reading(2, "the result is a matrix of one row, not a vector") == 0 ? as_row(vector) : vector);
  };
  if (!sparse) {
    Ints order = count_up(std::ssize(keys));
    std::ranges::stable_sort(order, {}, [&](int64_t i) { return keys[i]; });
    return output(take(values, 0, order));
  }
  const int64_t length = node.integer("max_map");
  for (const int64_t key : keys) require(key >= 0 && key < length, "key ", key, " is outside [0, ", length, ")");
  Tensor y = Tensor::zeros(type, {length});
  scatter_runs(values, keys, 1, y);
  if (type == ElementType::kString && values.size() < length) node.unspecified("a missing key gives the empty string");
  output(y);
}

void dict_vectorizer(Node& node) {
  const Tensor& vocabulary =
      node.prepared([&] { return required_list(node, {"int64_vocabulary", "string_vocabulary"}); });
  const Map& map = node.value(0).map();
  const Array<int64_t> positions = KeyIndex(map.keys).find(vocabulary);
  Tensor y = Tensor::zeros(map.values.type(), map.values.storage(), vocabulary.shape());
  gather_runs(map.values, positions.span(), 1, y);

  std::vector<bool> used(map.keys.size());
  for (const int64_t position : positions) {
    if (position != KeyIndex::kAbsent) used[position] = true;
  }
  if (std::ranges::count(used, false) > 0) node.deviation("a key that is not in the vocabulary is ignored");
  node.output(node.reading(2, "the result is a vector, not a matrix of one row") == 0 ? y : as_row(y));
}

void zip_map(Node& node) {
  const Tensor& keys = node.prepared([&] {
    Tensor labels = required_list(node, {"classlabels_int64s", "classlabels_strings"});
    require(!KeyIndex(labels).has_repeats(), "a class label is repeated, so the labels cannot be the keys of a map");
    return labels;
  });
  const Tensor x = as_examples(node.input(0));
  require(x.dim(1) == keys.size(), "the input has ", x.dim(1), " columns, but there are ", keys.size(), " labels");
  check_memory(x.dim(0), sizeof(Value) + sizeof(Map));
  Sequence maps{x.type()};
  for (int64_t row = 0; row < x.dim(0); ++row)
    maps.items.emplace_back(Map{keys, x.part(row * keys.size(), keys.shape())});
  node.output(std::move(maps));
}

const Family kMaps("maps", [](Registry& registry) {
  registry.add("ai.onnx.ml.CastMap", 1, cast_map);
  registry.add("ai.onnx.ml.DictVectorizer", 1, dict_vectorizer);
  registry.add("ai.onnx.ml.ZipMap", 1, zip_map);
});

}  // namespace
}  // namespace assay
