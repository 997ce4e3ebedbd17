#include "reference_ops/composites/steps.h"

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {
namespace {

using namespace bound_terms;

double hypotenuse(double a, double b) { return std::sqrt(a * a + b * b); }

Tensor elementwise_square(const Tensor& x) {
  return each([](double value) { return value * value; }, x);
}

Tensor rows_times(const Tensor& x, const Tensor& weights, Steps::Weights layout) {
  const bool turned = layout == Steps::Weights::kOutputsByInputs;
  const int64_t depth = weights.dim(turned ? 1 : 0), columns = weights.dim(turned ? 0 : 1);
  Shape shape = x.shape();
  shape.back() = columns;
  Tensor result(ElementType::kFloat64, shape);
  if (result.size() == 0) return result;
  const Matrix right = Matrix::row_major(weights, 0, weights.dim(1));
  multiply(
      {result.size() / columns, depth, columns, Matrix::row_major(x, 0, depth), turned ? right.transposed() : right},
      result, 0, columns);
  return result;
}

}  // namespace

StorageError::StorageError(ElementType type)
    : unit(rounding_unit(type)),
      underflow(std::max(ulp(type, 0), type == ElementType::kFloat64 ? 0x1p-1022 : 0x1p-126)),
      largest(info(type).largest) {}

Tracked Steps::input(int i) const {
  Tracked x{node_.input(i)};
  if (budget_ == nullptr || !budget_->uncertainty(i)) return x;
  const Tensor delta = budget_->uncertainty(i)->declared_as(ElementType::kFloat64);
  x.errors = {delta, each(std::multiplies(), delta, real(Figure{true}.share()))};
  return x;
}

Tracked Steps::input(int i, std::string_view name, const Shape& shape) const {
  shaped_input(node_, i, name, shape);
  return input(i);
}

Tracked Steps::sum(const std::vector<Tracked>& terms) const {
  if (terms.size() == 1) return terms[0];
  const ElementType type = terms.back().value.type();
  Tensor value = terms[0].value;
  for (const Tracked& term : std::span(terms).subspan(1)) value = each(std::plus(), value, term.value);
  Tracked result{value.declared_as(type), std::nullopt, true};
  if (budget_ == nullptr) return result;

  // The last addition gives the result. The others give no more than the sum of all magnitudes.
  Tensor reach = real(0);
  if (terms.size() > 2) {
    for (const Tracked& term : terms)
      reach = each([](double a, double b) { return a + std::fabs(b); }, reach, term.value);
  }
  const auto roundings = [stored = StorageError(type), others = terms.size() - 2.0](double last, double partial) {
    return stored(last) + others * stored(partial);
  };
  Tensor worst = each(roundings, value, reach);
  Tensor typical = terms.size() > 2 ? each(std::multiplies(), worst, real(0.6)) : worst;
  for (const Tracked& term : terms) {
    if (!term.errors) continue;
    worst = each(std::plus(), worst, term.worst());
    typical = each([](double a, double b) { return hypotenuse(a, b); }, typical, term.typical());
  }
  result.errors = {worst, typical};
  return result;
}

Tracked Steps::product(const Tracked& a, const Tracked& b) const {
  Tracked result{each(std::multiplies(), a.value, b.value).declared_as(b.value.type()), std::nullopt, true};
  if (budget_ == nullptr) return result;
  const StorageError stored(b.value.type());
  // An integer is first converted to the working type.
  const double conversion = is_integer(a.value.type()) ? budget_->unit() : 0;
  const auto worst = [=](double x, double y, double of_x, double of_y) {
    return (of_x + conversion * std::fabs(x)) * (std::fabs(y) + of_y) + std::fabs(x) * of_y + stored(x * y);
  };
  const auto typical = [=](double x, double y, double of_x, double of_y) {
    return hypotenuse(hypotenuse(of_x * y, x * of_y), stored(x * y));
  };
  result.errors = {each(worst, a.value, b.value, a.worst(), b.worst()),
                   each(typical, a.value, b.value, a.typical(), b.typical())};
  return result;
}

Tracked Steps::linear(const Tracked& x, const Tracked& weights, Weights layout) const {
  require(weights.value.rank() == 2 && x.value.rank() > 0 &&
              x.value.dim(-1) == weights.value.dim(layout == Weights::kOutputsByInputs ? 1 : 0),
          "weights of shape ", weights.value.shape(), " do not fit an input of shape ", x.value.shape());
  const auto times = [layout](const Tensor& a, const Tensor& b) { return rows_times(a, b, layout); };
  Tracked result{times(x.value, weights.value).declared_as(x.value.type()), std::nullopt, true};
  if (budget_ == nullptr) return result;

  // The weights are many, so their magnitudes stay as narrow as they are.
  const Tensor x_sizes = magnitudes(x.value);
  const Tensor weight_sizes = map<double, double>(
      Tensor::like(weights.value, weights.value.shape()), [](double weight) { return std::fabs(weight); },
      weights.value);
  Tensor shift = real(0), variance = real(0);
  const auto add = [](Tensor& total, const Tensor& term) { total = each(std::plus(), total, term); };
  if (x.errors) {
    add(shift, times(x.worst(), weight_sizes));
    add(variance, times(elementwise_square(x.typical()), elementwise_square(weight_sizes)));
  }
  if (weights.errors) {
    add(shift, times(each(std::plus(), x_sizes, x.worst()), weights.worst()));
    add(variance, times(elementwise_square(x_sizes), elementwise_square(weights.typical())));
  }

  const StorageError stored(x.value.type());
  const double terms = x.value.dim(-1), unit = budget_->sum_unit();
  const auto worst = [=, limit = budget_->sum_overflow(), tiny = underflow(*budget_)](double value, double size,
                                                                                      double moved) {
    return size > limit ? kNoDemand : (terms + 2) * (unit * size + tiny) + moved + stored(std::fabs(value) + moved);
  };
  // Terms of mixed signs keep the partial sums small. Where they are alike, their roundings may lean one way, and so
  // may the errors that they bring.
  const auto typical = [=, lean = budget_->worst_order() * terms](double value, double size, double of_operands,
                                                                  double most) {
    const double alike = size > 0 ? value / size * (value / size) : 0;
    const double of_sum = unit * size * (2 + lean * alike / 4);
    const double error =
        hypotenuse(hypotenuse(of_sum, stored(value)), std::sqrt(of_operands * (1 + lean * alike * alike)));
    return error < most && most < kNoDemand ? error : most;
  };
  const Tensor sizes = times(x_sizes, weight_sizes), most = each(worst, result.value, sizes, shift);
  result.errors = {most, each(typical, result.value, sizes, variance, most)};
  return result;
}

Tracked Steps::with_bias(const Tracked& products, const Tracked& bias, int64_t terms) const {
  Tracked result = sum({products, bias});
  if (budget_ == nullptr) return result;
  const auto widened = [&](const Tensor& error, double roundings) {
    return each([lost = budget_->sum_unit() * roundings](double e, double b) { return e + lost * std::fabs(b); }, error,
                bias.value);
  };
  const auto count = static_cast<double>(terms);
  result.errors = {widened(result.worst(), count), widened(result.typical(), std::min(count, std::sqrt(count)))};
  return result;
}

void Steps::allow(int output, const Tracked& result) const {
  if (result.computed && result.errors) budget_->allow(output, result.errors->worst, result.errors->typical);
}

}  // namespace assay
