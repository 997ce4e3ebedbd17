#include "conformance/generation/zeros_trial.h"

#include "reference_ops/bounds/parts.h"

namespace assay {
namespace {

Value zeros_like(const Value& given) {
  Value value = unwrapped(given);
  const auto zeros = [](const Tensor& x) { return Tensor::zeros(x.type(), x.shape()); };
  if (value.kind() == ValueKind::kTensor) return zeros(value.tensor());
  if (value.kind() == ValueKind::kMap) return Map{value.map().keys, zeros(value.map().values)};
  if (value.kind() != ValueKind::kSequence) return value;
  Sequence sequence = value.sequence();
  for (Value& item : sequence.items) item = zeros_like(item);
  return sequence;
}

}  // namespace

ZerosTrial try_zeros(const Golden& golden) {
  ZerosTrial trial;
  std::vector<Value> zeros;
  for (const auto& [name, value] : golden.outputs) {
    zeros.push_back(zeros_like(value));
    trial.are_wrong |= compare(zeros.back(), unwrapped(value), kEqual).has_value();
  }
  trial.judgement = judge_outputs(zeros, golden.bounds, {});
  return trial;
}

}  // namespace assay
