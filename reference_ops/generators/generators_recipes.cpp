// Operators that make elements: constants, ranges and random draws.
#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

void constant(Draft& draft) {
  const ElementType type = draft.output_type();
  const bool has_short_form =
      type == ElementType::kInt64 || type == ElementType::kFloat32 || type == ElementType::kString;
  if (!has_short_form || draft.version() < 12 || !draft.vary()) {
    return draft.set("value", draft.values(type, draft.shape()));
  }
  const Tensor list = draft.values(type, {draft.size()});
  const auto set = [&](const std::string& name, const auto& values) {
    draft.vary() ? draft.set(name, Attribute(values[0])) : draft.set(name + "s", values);
  };
  if (type == ElementType::kInt64) return set("value_int", to_integers(list));
  if (type == ElementType::kString)
    return set("value_string", std::vector(list.strings().begin(), list.strings().end()));
  const Array<const double> reals = widen<double>(list);
  set("value_float", std::vector(reals.begin(), reals.end()));
}

void constant_of_shape(Draft& draft) {
  draft.set("input", draft.shape());
  if (!draft.is(Flavour::kPlain)) draft.set("value", draft.values(draft.output_type(), {1}));
}

void range(Draft& draft) {
  const ElementType type = draft.type(0);
  const double size = is_floating(type) ? draft.pick({1.0, 0.25, 0.1, 2.3}) : draft.pick({1.0, 2.0, 3.0});
  const double delta = draft.vary() ? -size : size;
  const auto start = static_cast<double>(draft.between(-5, 5));
  const int64_t count = draft.is(Flavour::kEmpty)   ? draft.between(-2, 0)
                        : draft.is(Flavour::kLarge) ? 401
                                                    : draft.size();
  // Halfway through the last step, rounding cannot change the length.
  const double short_by = size == 1 || (is_integer(type) && draft.vary()) ? 0 : 0.5;
  draft.set("start", start);
  draft.set("limit", start + (static_cast<double>(count) - short_by) * delta);
  draft.set("delta", delta);
  if (draft.vary()) draft.set("stash_type", draft.pick({1, 11}));
}

// Sets attribute 'dtype' some of the time, and always where the default is not allowed.
void choose_dtype(Draft& draft, bool required = false) {
  if (required || draft.vary()) draft.set("dtype", static_cast<int>(draft.output_type()));
}

void eye_like(Draft& draft) {
  draft.fill(0, draft.shape(2, 2));
  choose_dtype(draft);
  if (draft.vary()) draft.set("k", draft.between(-4, 4));
}

void one_hot(Draft& draft) {
  const Shape shape = draft.shape(1, 3);  // ONNX's shape inference refuses a scalar
  const int64_t depth = draft.between(2, 5);
  const auto reach = static_cast<double>(depth) + (draft.vary() ? 2 : 0);
  draft.input(0, draft.ordinary(draft.type(0), shape, draft.version() < 11 ? 0 : -reach, reach - 1));
  draft.set("depth", draft.vary() ? Attribute(Ints{depth}) : depth);
  const Tensor off_and_on =
      draft.is(Flavour::kPlain) && is_numeric(draft.type(2)) ? make_vector({0, 1}) : draft.values(draft.type(2), {2});
  draft.set("values", off_and_on);
  if (draft.vary()) draft.set("axis", draft.axis(std::ssize(shape) + 1));
}

void choose_seed(Draft& draft) {
  if (draft.vary()) draft.set("seed", draft.between(0, 99));
}

// How many draws a case has, so that their distribution can be told.
int64_t draws_for(const Draft& draft) { return draft.is(Flavour::kLarge) ? 4000 : 400; }

Shape shape_for_draws(Draft& draft, int64_t min_rank = 0) {
  Shape shape = draft.shape(draft.is(Flavour::kLowRank) ? min_rank : 1);
  const int64_t count = element_count(shape);
  if (!shape.empty() && count > 0) shape.back() *= ceil_divide(draws_for(draft), count) | 1;
  return shape;
}

void random_tensor(Draft& draft) {
  const bool like = draft.max_inputs() > 0;
  const Shape shape = shape_for_draws(draft, like ? 0 : 1);
  like ? draft.fill(0, shape) : draft.set("shape", shape);
  choose_dtype(draft, like ? !is_floating(draft.type(0)) : draft.output_type() != ElementType::kFloat32);
  choose_seed(draft);
  if (!draft.vary()) return;
  // A single draw is judged by its range alone, which should then leave out zero.
  draft.set("mean", shape.empty() ? 30.0 : 3.0);
  draft.set("scale", 0.5);
  draft.set("low", shape.empty() ? 2.0 : -2.0);
  draft.set("high", 5.0);
}

void bernoulli(Draft& draft) {
  const Shape shape = shape_for_draws(draft);
  // A single draw can be judged only if it is certain.
  draft.input(0, draft.ordinary(draft.type(0), shape, shape.empty() ? 1 : 0, 1));
  choose_dtype(draft);
  choose_seed(draft);
}

void multinomial(Draft& draft) {
  const bool one_sample = !draft.vary();
  const int64_t batch = draft.is(Flavour::kEmpty) ? 0 : one_sample ? draws_for(draft) : draft.size();
  draft.input(0, draft.ordinary(draft.type(0), {batch, draft.size() + 1}));
  if (!one_sample) draft.set("sample_size", draws_for(draft) / std::max<int64_t>(batch, 1));
  choose_dtype(draft);
  choose_seed(draft);
}

void dropout(Draft& draft) {
  const bool training = draft.vary();
  draft.fill(0, training ? shape_for_draws(draft) : draft.shape());
  if (!training) draft.set("is_test", 1);
  if (draft.vary()) draft.set("ratio", draft.pick({0.25, 0.0, 0.75}));
  if (training || draft.vary()) draft.set("training_mode", training ? 1 : 0);
  choose_seed(draft);
  if (draft.vary()) draft.outputs(2);
}

const Recipes kGenerators([](Recipes& recipes) {
  recipes.add({"Constant"}, constant);
  recipes.add({"ConstantOfShape"}, constant_of_shape);
  recipes.add({"Range"}, range);
  recipes.add({"EyeLike"}, eye_like);
  recipes.add({"OneHot"}, one_hot);
  recipes.add({"RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}, random_tensor);
  recipes.add({"Bernoulli"}, bernoulli);
  recipes.add({"Multinomial"}, multinomial);
  recipes.add({"Dropout"}, dropout);
});

}  // namespace
}  // namespace assay
