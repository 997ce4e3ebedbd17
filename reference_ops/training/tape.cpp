#include "reference_ops/training/tape.h"

#include <algorithm>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"

namespace assay {

const Tensor& Variable::value() const { return tape->entries_[index].value; }

Variable Tape::constant(const Tensor& value) { return record(converted(value, ElementType::kFloat64), {}, nullptr); }

Variable Tape::record(Tensor value, std::vector<Variable> operands, Pullback pullback) {
  entries_.push_back({std::move(value), std::move(operands), std::move(pullback)});
  return {this, std::ssize(entries_) - 1};
}

void Tape::adopt_signs(Variable variable, const Tensor& other) {
  const auto adopt = [](double own, double rival) { return (own <=> 0.0) == (rival <=> 0.0) ? own : rival; };
  Tensor& value = entries_[variable.index].value;
  value = map<double, double, double>(Tensor::like(value, value.shape()), adopt, value, other);
}

std::vector<Variable> Tape::gradients(Variable y, const std::vector<Variable>& xs) {
  const auto filled = [this](Variable like, double value) {
    return constant(broadcast_to(make_scalar(ElementType::kFloat64, value), like.shape()));
  };
  std::vector<bool> varies(entries_.size());
  for (const Variable x : xs) varies[x.index] = true;
  for (int64_t i = 0; i <= y.index; ++i) {
    if (std::ranges::any_of(entries_[i].operands, [&](Variable operand) { return varies[operand.index]; }))
      varies[i] = true;
  }

  std::vector<std::optional<Variable>> sums(entries_.size());
  sums[y.index] = filled(y, 1);
  for (int64_t i = y.index; i >= 0; --i) {
    const Entry& entry = entries_[i];
    for (size_t k = 0; sums[i] && k < entry.operands.size(); ++k) {
      if (!varies[entry.operands[k].index]) continue;
      const Variable term = entry.pullback({this, i}, *sums[i], k);
      std::optional<Variable>& sum = sums[entry.operands[k].index];
      sum = sum ? apply_operator("Add", {*sum, term}) : term;
    }
  }
  std::vector<Variable> results;
  results.reserve(xs.size());
  for (const Variable x : xs) results.push_back(sums[x.index] ? *sums[x.index] : filled(x, 0));
  return results;
}

}  // namespace assay
