#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

void vary_flag(Draft& draft, const std::string& name) {
  if (!draft.is(Flavour::kPlain)) draft.set(name, draft.between(0, 1));
}

// Products stay in range, and logarithms get positive sums.
void fill_terms(Draft& draft, const Shape& shape) {
  const bool multiplies = draft.op() == "ReduceProd" || draft.op() == "CumProd";
  if (!multiplies) return draft.fill(0, shape, draft.op() == "ReduceLogSum" ? 0.25 : -4, 4);
  if (draft.is(Flavour::kSpecial)) return draft.fill(0, shape, -2, 2);
  const ElementType type = draft.type(0);
  const Array<double> factors(type, shape);
  for (double& factor : factors) {
    factor = is_floating(type) ? draft.random().real(0.8, 1.25) : draft.between(0, factors.size()) < 8 ? 3 : 1;
    if ((is_floating(type) || is_signed(type)) && draft.random().chance()) factor = -factor;
  }
  draft.input(0, rounded(factors));
}

void reduce(Draft& draft) {
  const Shape shape = draft.shape();
  fill_terms(draft, shape);
  vary_flag(draft, "keepdims");
  vary_flag(draft, "noop_with_empty_axes");
  if (draft.is(Flavour::kEmpty) && draft.op() == "ReduceMean" && !is_floating(draft.type(0))) {
    return draft.set("axes", Ints{shape[0] == 0 ? 1 : 0});  // no integers have no mean
  }
  const bool needs_axes = draft.is(Flavour::kConstant) || draft.is(Flavour::kSpecial) || draft.is(Flavour::kLarge);
  if (!shape.empty() && (needs_axes || draft.vary() || draft.vary())) {
    draft.set("axes", draft.axes(std::ssize(shape)));
  } else if (draft.has_input("axes") && draft.vary()) {
    draft.set("axes", Ints{});
  }
}

// The wide range takes plain exponentials past the ends of every type.
void log_cum_sum_exp(Draft& draft) {
  const Shape shape = draft.shape(1);
  const double reach = draft.pick({4.0, 30.0, 2000.0});
  draft.fill(0, shape, -reach, reach);
  draft.choose_axis(shape);
}

void cumulative(Draft& draft) {
  const Shape shape = draft.shape(1);
  fill_terms(draft, shape);
  draft.set("axis", draft.axis(std::ssize(shape)));
  vary_flag(draft, "exclusive");
  vary_flag(draft, "reverse");
}

// Half of the time the values are few, so that there are ties.
void fill_ranked(Draft& draft, const Shape& shape) {
  const ElementType type = draft.type(0);
  if (!is_floating(type) || draft.is(Flavour::kSpecial) || draft.random().chance()) return draft.fill(0, shape);
  draft.input(0, converted(draft.ordinary(ElementType::kInt32, shape, -2, 2), type));
}

// Chooses the axis, and gives its size. `fallback` is the attribute's default, which is kept only where the shape has
// it.
int64_t axis_size(Draft& draft, const Shape& shape, int64_t fallback) {
  const int64_t rank = std::ssize(shape);
  if (draft.is(Flavour::kPlain) && fallback < rank) return shape[normalize_axis(fallback, rank)];
  return shape[draft.choose_axis(shape, true)];
}

void arg_extreme(Draft& draft) {
  const Shape shape = draft.shape(1);
  fill_ranked(draft, shape);
  if (axis_size(draft, shape, 0) == 0) Draft::skip();
  vary_flag(draft, "keepdims");
  vary_flag(draft, "select_last_index");
}

void top_k(Draft& draft) {
  const Shape shape = draft.shape(1);
  fill_ranked(draft, shape);
  const int64_t length = axis_size(draft, shape, -1);
  if (length == 0) Draft::skip();
  const int64_t k = draft.between(1, length);
  draft.set("k", k);
  draft.set("K", Ints{k});
  vary_flag(draft, "largest");
  if (draft.vary()) vary_flag(draft, "sorted");
}

void unique(Draft& draft) {
  const Shape shape = draft.shape();
  fill_ranked(draft, shape);
  if (!shape.empty() && draft.vary()) draft.set("axis", draft.axis(std::ssize(shape)));
  vary_flag(draft, "sorted");
  draft.outputs(draft.pick({4, 4, 1, 2, 3}));
}

void softmax(Draft& draft) {
  const Shape shape = draft.shape(draft.version() < 11 ? 2 : 1);
  draft.op() == "Hardmax" ? fill_ranked(draft, shape) : draft.fill(0, shape);
  axis_size(draft, shape, 1);
}

void loss(Draft& draft) {
  Shape shape = draft.shape(2);
  if (shape[1] == 0) std::swap(shape[0], shape[1]);
  const int64_t classes = shape[1];
  draft.fill(0, shape);
  shape.erase(shape.begin() + 1);
  // The ignored index lies among the classes, or just outside them.
  const bool ignores = draft.vary();
  const int64_t ignored = draft.between(-1, classes);
  if (ignores) draft.set("ignore_index", ignored);
  draft.input(1, draft.ordinary(draft.type(1), shape, ignores && ignored < 0 ? -1 : 0,
                                ignores && ignored == classes ? classes : classes - 1));
  if (draft.vary()) draft.input(2, draft.ordinary(draft.type(2), {classes}, 0.25, 2));
  if (!draft.is(Flavour::kPlain)) draft.set("reduction", draft.pick({"none", "sum", "mean"}));
  if (draft.vary()) draft.outputs(draft.max_outputs());
}

const Recipes kReduction([](Recipes& recipes) {
  recipes.add({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2",
               "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare"},
              reduce);
  recipes.add({"LogCumSumExp"}, log_cum_sum_exp);
  recipes.add({"CumSum", "CumProd"}, cumulative);
  recipes.add({"ArgMax", "ArgMin"}, arg_extreme);
  recipes.add({"TopK"}, top_k);
  recipes.add({"Unique"}, unique);
  recipes.add({"Softmax", "LogSoftmax", "Hardmax"}, softmax);
  recipes.add({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, loss);
});

}  // namespace
}  // namespace assay
