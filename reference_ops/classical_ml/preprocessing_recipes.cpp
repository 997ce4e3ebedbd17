#include <cmath>

#include "reference_ops/conversion/number_text.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/lists.h"

namespace assay {
namespace {

constexpr ElementType kInt64 = ElementType::kInt64;
constexpr ElementType kString = ElementType::kString;

// Whole numbers, which keys and thresholds can equal, unless the flavour is special.
Tensor whole_values(Draft& draft, const Shape& shape) {
  const ElementType type = draft.type(0);
  return type == kString || draft.is(Flavour::kSpecial) ? draft.values(type, shape)
                                                        : converted(draft.ordinary(kInt64, shape), type);
}

// One value for all features, or one for each.
int64_t per_feature(Draft& draft, const Shape& shape) { return draft.vary() ? 1 : std::max<int64_t>(shape.back(), 1); }

void array_feature_extractor(Draft& draft) {
  Shape shape = draft.shape(1);
  if (shape.back() == 0) shape.push_back(2);
  draft.fill(0, shape);
  const int64_t count = draft.size();
  draft.parameter(1, draft.ordinary(kInt64, {count}, 0, shape.back() - 1.0));
}

void binarizer(Draft& draft) {
  draft.input(0, whole_values(draft, draft.shape()));
  if (draft.vary()) draft.set("threshold", draft.pick({1.0, -1.5, 0.1}));
}

void feature_vectorizer(Draft& draft) {
  Shape shape = draft.shape(draft.is(Flavour::kPlain) ? 2 : 1, 2);
  Ints widths;
  for (int64_t count = draft.between(1, 3); count > 0; --count) {
    draft.fill(static_cast<int>(widths.size()), shape);
    widths.push_back(shape.back());
    shape.back() = draft.size();
  }
  draft.set("inputdimensions", widths);
}

void imputer(Draft& draft) {
  const Shape shape = draft.shape(1, 3);
  draft.input(0, whole_values(draft, shape));
  set_list(draft, "imputed_value_", draft.ordinary(draft.type(0), {per_feature(draft, shape)}, 10, 20));
  if (draft.is(Flavour::kPlain)) return;
  if (!is_floating(draft.type(0))) return draft.set("replaced_value_int64", draft.between(-2, 2));
  draft.set("replaced_value_float", draft.is(Flavour::kSpecial) ? std::nan("") : -1.0);
}

void normalizer(Draft& draft) {
  const Shape shape = draft.shape(1, 2);
  const std::string norm = draft.pick({"MAX", "L1", "L2"});
  draft.fill(0, shape, norm == "MAX" ? -4 : 0);
  if (!draft.is(Flavour::kPlain)) draft.set("norm", norm);
}

void scaler(Draft& draft) {
  const Shape shape = draft.shape(1, 2);
  const int64_t count = per_feature(draft, shape);
  draft.fill(0, shape);
  draft.set("offset", random_reals(draft, count));
  draft.set("scale", random_reals(draft, count));
}

void set_default(Draft& draft, ElementType type) {
  if (type == kString) return draft.set("default_string", "other");
  is_floating(type) ? draft.set("default_float", 0.5) : draft.set("default_int64", 99);
}

void category_mapper(Draft& draft) {
  draft.fill(0, draft.shape());
  const int64_t count = draft.size();
  set_list(draft, draft.op() == "CategoryMapper" ? "cats_" : "classes_", distinct_values(draft, kString, count));
  set_list(draft, "cats_", distinct_values(draft, kInt64, count));
  set_default(draft, draft.type(0) == kString ? kInt64 : kString);
}

void label_encoder(Draft& draft) {
  if (draft.version() == 1) return category_mapper(draft);
  draft.input(0, whole_values(draft, draft.shape()));
  const int64_t count = draft.size();
  const auto set = [&](const std::string& prefix, ElementType type) {
    const bool has_list = type == kString || type == kInt64 || type == ElementType::kFloat32;
    const bool as_tensor = !has_list || (draft.version() >= 4 && draft.vary());
    const Tensor vector = distinct_values(draft, type, count);
    as_tensor ? draft.set(prefix + "tensor", vector) : set_list(draft, prefix, vector);
    return as_tensor;
  };
  set("keys_", draft.type(0));
  const ElementType type = draft.output_type();
  const bool as_tensor = set("values_", type);
  if (draft.vary()) as_tensor ? draft.set("default_tensor", draft.ordinary(type, {1})) : set_default(draft, type);
}

void one_hot_encoder(Draft& draft) {
  draft.fill(0, draft.shape());
  const bool strings = draft.type(0) == kString;
  if (!strings && !draft.is(Flavour::kSpecial) && draft.vary()) {
    draft.set("zeros", 0);
    return draft.set("cats_int64s", Ints{0, 4, -4, 3, -3, 2, -2, 1, -1});
  }
  set_list(draft, "cats_", distinct_values(draft, strings ? kString : kInt64, draft.size()));
}

// The map takes as many of the keys as there are values.
void fill_map(Draft& draft, const Tensor& keys, const Tensor& values) {
  draft.input(0, Map{keys.part(0, values.shape()), values});
}

int64_t map_size(Draft& draft) { return draft.is(Flavour::kEmpty) ? 0 : draft.size(); }

void cast_map(Draft& draft) {
  const int64_t count = map_size(draft);
  const Tensor values = draft.type(0) == kString ? numbers_to_text(draft.ordinary(kInt64, {count}, -99, 99))
                                                 : draft.values(draft.type(0), {count});
  Ints keys = to_integers(distinct_values(draft, kInt64, count));
  for (int64_t& key : keys) key += 2;
  fill_map(draft, make_vector(keys), values);
  if (!draft.is(Flavour::kPlain)) draft.set("cast_to", draft.pick({"TO_FLOAT", "TO_INT64", "TO_STRING"}));
  if (!draft.vary()) return;
  draft.set("map_form", "SPARSE");
  draft.set("max_map", count + 2);
}

void dict_vectorizer(Draft& draft) {
  const int64_t count = map_size(draft);
  draft.fill(0, {0});
  const ElementType key_type = draft.inputs()[0].value.map().keys.type();
  const Tensor keys = distinct_values(draft, key_type, count + 2);
  fill_map(draft, keys, draft.values(draft.type(0), {count}));
  if (key_type == kString) {
    draft.set("string_vocabulary", std::vector(keys.strings().rbegin(), keys.strings().rend()));
  } else {
    const Ints integers = to_integers(keys);
    draft.set("int64_vocabulary", Ints(integers.rbegin(), integers.rend()));
  }
}

void zip_map(Draft& draft) {
  // An empty sequence does not say that it is one of maps, so its type could not be declared.
  if (draft.is(Flavour::kEmpty)) Draft::skip();
  const Shape shape = draft.shape(1, 2);
  draft.fill(0, shape);
  set_list(draft, "classlabels_", distinct_values(draft, draft.vary() ? kString : kInt64, shape.back()));
}

const Recipes kPreprocessing([](Recipes& recipes) {
  recipes.add({"ai.onnx.ml.ArrayFeatureExtractor"}, array_feature_extractor);
  recipes.add({"ai.onnx.ml.Binarizer"}, binarizer);
  recipes.add({"ai.onnx.ml.CastMap"}, cast_map);
  recipes.add({"ai.onnx.ml.CategoryMapper"}, category_mapper);
  recipes.add({"ai.onnx.ml.DictVectorizer"}, dict_vectorizer);
  recipes.add({"ai.onnx.ml.FeatureVectorizer"}, feature_vectorizer);
  recipes.add({"ai.onnx.ml.Imputer"}, imputer);
  recipes.add({"ai.onnx.ml.LabelEncoder"}, label_encoder);
  recipes.add({"ai.onnx.ml.Normalizer"}, normalizer);
  recipes.add({"ai.onnx.ml.OneHotEncoder"}, one_hot_encoder);
  recipes.add({"ai.onnx.ml.Scaler"}, scaler);
  recipes.add({"ai.onnx.ml.ZipMap"}, zip_map);
});

}  // namespace
}  // namespace assay
