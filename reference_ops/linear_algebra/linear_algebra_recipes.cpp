#include <algorithm>
#include <ranges>

#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

// One of them is 0 in an empty case.
Shape sizes(Draft& draft, int64_t count) {
  Shape shape(count);
  for (int64_t& dim : shape) dim = draft.is(Flavour::kLowRank) ? draft.between(1, 3) : draft.size();
  if (draft.is(Flavour::kEmpty)) shape[draft.between(0, count - 1)] = 0;
  return shape;
}

// ONNX does not say what an integer product gives when it overflows.
void fill_factor(Draft& draft, int input, const Shape& shape) {
  const ElementType type = draft.type(input);
  if (is_floating(type)) return draft.fill(input, shape);
  const double high = info(type).bits == 8 ? 1 : 4;
  draft.input(input, draft.ordinary(type, shape, -high, high));
}

// The rows and columns of the first factor, and the columns of the second.
Shape product_sizes(Draft& draft) {
  Shape size = sizes(draft, 3);
  if (draft.fitted() && draft.fitted()->rank() > 0) size[1] = draft.fitted()->dim(-1);
  if (draft.fitted() && draft.fitted()->rank() > 1) size[0] = draft.fitted()->dim(-2);
  return size;
}

void mat_mul(Draft& draft) {
  const Shape size = product_sizes(draft);
  Shape batch(draft.pick({0, 1, 2}));
  for (int64_t& dim : batch) dim = draft.between(1, 3);
  if (draft.fitted() && draft.fitted()->rank() > 2 && !batch.empty())
    batch.assign(draft.fitted()->shape().begin(), draft.fitted()->shape().end() - 2);
  for (const int input : {0, 1}) {
    const bool is_vector = draft.is(Flavour::kLowRank) || (draft.vary() && draft.vary());
    fill_factor(draft, input,
                is_vector ? Shape{size[1]} : joined(draft.broadcastable(batch), {size[input], size[input + 1]}));
  }
}

void grouped_mat_mul(Draft& draft) {
  const Shape size = sizes(draft, 3);
  const int64_t groups = draft.between(draft.is(Flavour::kPlain) ? 2 : 1, 5);
  const bool transposed = draft.vary();
  if (transposed) draft.set("transB", 1);
  fill_factor(draft, 0, {size[0], size[1]});
  fill_factor(draft, 1, transposed ? Shape{groups, size[2], size[1]} : Shape{groups, size[1], size[2]});
  const Shape selections = {size[0], draft.pick({2, 1, 3})};
  draft.parameter(2, draft.ordinary(ElementType::kInt64, selections, 0, static_cast<double>(groups - 1)));
  if (draft.vary()) fill_factor(draft, 3, {groups, size[2]});
}

void gemm(Draft& draft) {
  Shape size = product_sizes(draft);
  // The axes of A' before its last.
  Shape rows = {size[0]};
  if (draft.version() >= 29) {
    const int64_t rank = draft.is(Flavour::kLowRank) ? 1 : draft.pick({2, 1, 3, 4});
    rows.resize(rank - 1, draft.between(1, 3));
  }
  for (const int input : {0, 1}) {
    const bool transposed = draft.vary();
    if (transposed && input == 0 && draft.fitted() && !rows.empty()) std::swap(rows.back(), size[1]);
    Shape shape = input == 0 ? joined(rows, {size[1]}) : Shape{size[1], size[2]};
    if (transposed) draft.set(input == 0 ? "transA" : "transB", 1);
    if (transposed && shape.size() > 1) std::swap(shape.end()[-1], shape.end()[-2]);
    fill_factor(draft, input, shape);
  }
  for (const char* name : {"alpha", "beta"}) {
    if (draft.vary())
      draft.set(name, is_floating(draft.type(0)) ? draft.pick({0.5, -1.25, 0.0}) : draft.pick({2.0, 3.0}));
  }
  if (draft.form().min_inputs < 3 && !draft.vary()) return;
  const Shape full = joined(rows, {size[2]});
  const Shape addend = draft.broadcastable(full);
  if (addend != full) draft.set("broadcast", 1);
  fill_factor(draft, 2, addend);
}

void fused_gemm(Draft& draft) {
  gemm(draft);
  const std::string name =
      is_floating(draft.type(0))
          ? draft.pick({"Relu", "Tanh", "Sigmoid", "Softplus", "Softsign", "LeakyRelu", "Elu", "ThresholdedRelu",
                        "Selu", "HardSigmoid", "ScaledTanh", "ParametricSoftplus"})
          : "Relu";
  draft.set("activation", name);
  if (name == "Relu" || name == "Tanh" || name == "Sigmoid" || name.starts_with("Soft")) return;
  draft.set("activation_alpha", draft.pick({0.25, 0.125, 1.5}));
  if (name == "Selu") draft.set("activation_gamma", 1.25);
  if (!name.ends_with("lu")) draft.set("activation_beta", 0.375);
}

void fused_mat_mul(Draft& draft) {
  if (draft.vary()) draft.set("alpha", draft.pick({0.125, -1.25, 0.17}));
  if (draft.is(Flavour::kLowRank) || !draft.pick({false, true, true, true})) return mat_mul(draft);
  const Shape size = sizes(draft, 3);
  Shape batch(draft.between(0, 2));
  for (int64_t& dim : batch) dim = draft.between(2, 3);
  for (const int input : {0, 1}) {
    const std::string name = input == 0 ? "A" : "B";
    Shape shape = joined(batch, {size[input], size[input + 1]});
    if (draft.vary()) {
      draft.set("trans" + name, 1);
      std::swap(shape.end()[-2], shape.back());
    }
    if (!batch.empty() && draft.vary()) {
      draft.set("transBatch" + name, 1);
      std::rotate(shape.begin(), shape.end() - 2, shape.end() - 1);
    }
    fill_factor(draft, input, shape);
  }
}

void einsum(Draft& draft) {
  const std::string equation =
      draft.is(Flavour::kLowRank)
          ? draft.pick({",->", "i,i", "i->", "i,->i"})
          : draft.pick({"ij,jk->ik", "ij,jk", "ji", "ijk->ki", "ii->i", "ii", "kij, kjl -> kil", "...ij,...jk->...ik",
                        "...ii->...i", "i...j,j", "i,j->ij", "ij,ij->i", "ij,jk,kl->il", "ijk,ilk->lji", "ijj,ik->k"});
  draft.set("equation", equation);
  const Shape size = sizes(draft, 4);
  Shape hidden(draft.between(0, 2));
  for (int64_t& dim : hidden) dim = draft.between(1, 3);
  const std::string operands = equation.substr(0, equation.find("->"));
  int input = 0;
  for (const auto letters : std::views::split(operands, ',')) {
    const std::string_view term(letters.begin(), letters.end());
    Shape shape;
    for (size_t i = 0; i < term.size(); ++i) {
      if (i == term.find("...")) shape = joined(shape, hidden);
      if (term[i] >= 'i') shape.push_back(size[term[i] - 'i']);
    }
    fill_factor(draft, input++, shape);
  }
}

void det(Draft& draft) {
  const int64_t n = draft.is(Flavour::kLarge) ? 5 : draft.size();
  draft.fill(0, joined(draft.shape(0, 2), {n, n}), -2, 2);
}

const Recipes kLinearAlgebra([](Recipes& recipes) {
  recipes.add({"MatMul"}, mat_mul);
  recipes.add({"GroupedMatMul"}, grouped_mat_mul);
  recipes.add({"Gemm"}, gemm);
  recipes.add({"com.microsoft.FusedGemm"}, fused_gemm);
  recipes.add({"com.microsoft.FusedMatMul"}, fused_mat_mul);
  recipes.add({"Einsum"}, einsum);
  recipes.add({"Det"}, det);
});

}  // namespace
}  // namespace assay
