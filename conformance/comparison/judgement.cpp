#include "conformance/comparison/judgement.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Demand demand_of(const Reading& reading, size_t output) {
  Demand demand = demand_of(reading.outputs[output]);
  const auto covers = [&](const Reading::Check& check) { return std::ranges::count(check.places, output) > 0; };
  if (std::ranges::any_of(reading.checks, covers) &&
      reading.outputs[output].allowance.kind != Allowance::Kind::kAnything)
    demand.demanded = demand.elements;
  return demand;
}

Judgement judge_reading(const std::vector<Value>& got, const Reading& reading) {
  Judgement judgement;
  bool has_layouts = true;
  for (size_t i = 0; i < got.size(); ++i) {
    if (!reading.outputs[i].exact.present()) continue;
    BoundVerdict verdict = check_bound(got[i], reading.outputs[i]);
    const Demand demand = demand_of(reading, i);
    judgement.share += {verdict.has_other_shape ? 0 : demand.demanded, demand.elements};
    judgement.worst_ratio = std::max(judgement.worst_ratio, verdict.worst_ratio);
    has_layouts &= !verdict.has_other_shape;
    if (!verdict.mismatch || judgement.mismatch) continue;
    judgement.mismatch = std::move(verdict.mismatch);
    judgement.output = i;
    judgement.excess = std::move(verdict.excess);
  }
  if (judgement.mismatch || !has_layouts) return judgement;
  for (const auto& [check, places] : reading.checks) {
    std::vector<Value> shown;
    shown.reserve(places.size());
    for (const int place : places) shown.push_back(place < 0 ? Value() : unwrapped(got[place]));
    const auto first = std::ranges::find_if(shown, &Value::present);
    std::optional<std::string> fault = first == shown.end() ? std::nullopt : check(shown);
    if (!fault) continue;
    judgement.mismatch = Mismatch{*std::move(fault)};
    judgement.output = places[first - shown.begin()];
    break;
  }
  return judgement;
}

// Whether some values are all zero or NaN.
struct Blank {
  bool is_blank = true;
  bool has_negative_zero = false;

  void add(const Value& value) {
    for (const Tensor& part : parts_of(rounded(value))) {
      if (!is_floating(part.type())) continue;
      for (const double x : widen<double>(part)) {
        is_blank &= x == 0 || std::isnan(x);
        has_negative_zero |= x == 0 && std::signbit(x);
      }
    }
  }
};

Blank blank_of(const Reading& reading) {
  Blank blank;
  for (const BoundedOutput& output : reading.outputs) blank.add(output.exact);
  return blank;
}

void discount_overflow(const std::vector<Value>& got, Overflowed overflowed, Judgement& judgement) {
  if (overflowed == Overflowed::kToBlank) judgement.share.demanded = 0;
  if (overflowed != Overflowed::kToSignedZeros) return;
  Blank given;
  for (const Value& value : got) given.add(value);
  if (given.has_negative_zero) return;
  judgement.mismatch = Mismatch{"every zero is positive, but an overflow would have left zeros of both signs"};
  judgement.worst_ratio = HUGE_VAL;
}

// Empty if the bound rules out zeros. Otherwise it says whether they differ from the expected values.
std::optional<bool> changed_by_zeros(const BoundedOutput& bound) {
  if (bound.exact.kind() != ValueKind::kTensor) {
    bool is_changed = false;
    for (const BoundedOutput& part : bound.parts) {
      const std::optional<bool> own = changed_by_zeros(part);
      if (!own) return std::nullopt;
      is_changed |= *own;
    }
    return is_changed;
  }
  const Tensor& exact = bound.exact.tensor();
  if (exact.type() == ElementType::kString) return demand_of(bound).demanded > 0 ? std::nullopt : std::optional(true);
  const Allowance& allowance = bound.allowance;
  const Array<const double> values = widen<double>(as_reals(exact));
  // Nearly always one of the first elements settles it.
  for (int64_t i = 0; i < values.size() && allowance.kind != Allowance::Kind::kAnything; ++i) {
    const double allowed = allowance.kind == Allowance::Kind::kBounded ? allowance.worst[i] : 0;
    if (std::fabs(values[i]) > 2 * allowed + 0x1p-20) return std::nullopt;
  }
  const Tensor zeros = Tensor::zeros(exact.type(), exact.shape());
  if (check_bound(zeros, bound).mismatch) return std::nullopt;
  return compare(zeros, rounded(exact), kEqual).has_value();
}

bool is_better(const Judgement& a, const Judgement& b) {
  if (a.mismatch.has_value() != b.mismatch.has_value()) return !a.mismatch;
  return a.mismatch ? a.worst_ratio < b.worst_ratio : a.share.judged() > b.share.judged();
}

}  // namespace

Judgement judge_outputs(const std::vector<Value>& got, const ModelBounds& bounds, const std::vector<ValueInfo>& names) {
  if (got.size() != bounds.outputs().size())
    return {Mismatch{text("got ", got.size(), " outputs, expected ", bounds.outputs().size())}};
  Judgement best;
  for (size_t i = 0; i < bounds.readings.size() && (i == 0 || best.mismatch || best.share.judged() < 1); ++i) {
    Judgement judgement = judge_reading(got, bounds.readings[i]);
    judgement.reading = i;
    if (!judgement.mismatch) discount_overflow(got, overflowed_outputs(bounds, bounds.readings[i]), judgement);
    if (!judgement.mismatch && accepts_zeros(bounds, bounds.readings[i])) judgement.share.demanded = 0;
    if (i == 0 || is_better(judgement, best)) best = std::move(judgement);
  }
  if (!best.mismatch) return best;
  std::string& message = best.mismatch->message;
  if (best.output < names.size()) message = text("output ", best.output, " '", names[best.output].name, "': ", message);
  if (bounds.readings.size() > 1) {
    message += text("; it fits none of the ", bounds.readings.size(), " readings of what ONNX leaves open (",
                    absl::StrJoin(bounds.choices, "; "), ")");
  }
  return best;
}

Overflowed overflowed_outputs(const ModelBounds& bounds, const Reading& reading) {
  if (bounds.overflows.empty()) return Overflowed::kNotWholly;
  const Blank left = blank_of(reading);
  const auto has_values = [](const Reading& other) { return !blank_of(other).is_blank; };
  if (!left.is_blank || std::ranges::none_of(bounds.readings, has_values)) return Overflowed::kNotWholly;
  return left.has_negative_zero ? Overflowed::kToSignedZeros : Overflowed::kToBlank;
}

bool accepts_zeros(const ModelBounds& bounds, const Reading& reading) {
  if (bounds.derived || !reading.checks.empty()) return false;
  bool is_changed = false;
  for (const BoundedOutput& output : reading.outputs) {
    const std::optional<bool> own = changed_by_zeros(output);
    if (!own) return false;
    is_changed |= *own;
  }
  return is_changed;
}

Demand demand_of(const ModelBounds& bounds) {
  Demand demand;
  for (size_t i = 0; i < bounds.outputs().size(); ++i) demand += demand_of(bounds.readings.front(), i);
  return {accepts_zeros(bounds, bounds.readings.front()) ? 0 : demand.demanded, demand.elements};
}

Demand demand_on_elements(const ModelBounds& bounds) {
  Demand demand;
  for (const BoundedOutput& output : bounds.outputs()) demand += demand_of(output);
  return {accepts_zeros(bounds, bounds.readings.front()) ? 0 : demand.demanded, demand.elements};
}

ModelBounds centred_on(const std::vector<Value>& stored, ModelBounds bounds) {
  if (stored.size() != bounds.outputs().size()) return bounds;
  const auto is_ours = [](const Value& value, const BoundedOutput& bound) {
    return !compare(value, rounded(bound.exact), kEqual);
  };
  if (std::ranges::equal(stored, bounds.outputs(), is_ours)) return bounds;
  const auto fits = [&](const Reading& reading) { return !judge_reading(stored, reading).mismatch; };
  const auto fitting = std::ranges::find_if(bounds.readings, fits);
  if (fitting != bounds.readings.end()) {
    std::rotate(bounds.readings.begin(), fitting, fitting + 1);
    return bounds;
  }
  bounds.readings.resize(1);
  std::vector<BoundedOutput>& outputs = bounds.readings.front().outputs;
  for (size_t i = 0; i < stored.size(); ++i) outputs[i] = centred_on(stored[i], std::move(outputs[i]));
  return bounds;
}

}  // namespace assay
