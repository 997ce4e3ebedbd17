#include "conformance/comparison/sampling/perturbations.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "reference_ops/base/random.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr double kFar = 1000;
// Where all of many tied values are pushed, one with a long push always wins. Later runs push only a few of them.
constexpr int kFirstSparseRun = 24;

// Between 1 and 2 in magnitude.
double direction(uint64_t key, int run) {
  const double draw = Random(key).real(-1, 1);
  return (run % 2 == 0 ? 1 : -1) * (draw + std::copysign(1.0, draw));
}

// `change(i, value)` gives an element's new value, or nothing to leave it as it is.
template <class F>
Tensor changed(const Tensor& x, const F& change) {
  const ElementType type = x.type();
  const bool is_real = is_floating(type);
  const double low = is_real ? 0 : static_cast<double>(lowest_integer(type));
  // A double that converts back.
  const double high =
      is_real ? 0 : static_cast<double>(largest_integer(type) & ~uint64_t{info(type).bits == 64 ? 0x7FFU : 0});
  return with_arithmetic(type, [&]<class T>() -> Tensor {
    const Array<T> result(Tensor(type, kStorageOf<T>, x.shape()));
    parallel_for(x.size(), 8, [&](int64_t begin, int64_t end) {
      read(x, begin, result.span(begin, end - begin));
      for (int64_t i = begin; i < end; ++i) {
        if (const std::optional<double> value = change(i, static_cast<double>(result[i])))
          result[i] = static_cast<T>(is_real ? *value : std::clamp(std::nearbyint(*value), low, high));
      }
    });
    return is_real && info(type).bits > 8 ? Tensor(result) : rounded(result);
  });
}

double other_value(double ours, bool is_real, bool may_be_nan, double toward, int trial) {
  const double start = std::isfinite(ours) ? ours : 0;
  const double size = is_real ? std::fabs(start) + 1 : std::max(1.0, std::fabs(start) * 0x1p-40);
  if (trial < 2) return start + size * (is_real ? toward : std::copysign(1.0, toward));
  if (trial < 4) return start + size * kFar * toward;
  if (trial < 6) return start + size * kFar * (trial == 4 ? 1 : -1) * std::fabs(toward);
  if (trial >= kFirstNanTrial && is_real) return may_be_nan ? NAN : std::fabs(toward) - 1;
  // An integer that comes of an overflow may lie at either end of its type.
  if (trial >= kFirstNanTrial && may_be_nan) return trial % 2 == 0 ? HUGE_VAL : -HUGE_VAL;
  constexpr double kSmall[] = {0, 1, -1, 2, 3};
  return kSmall[trial - 6];
}

}  // namespace

Keys::Keys(uint64_t seed, const Tensor& values) : seed_(seed), values_(widen<double>(values)) {}

uint64_t Keys::operator[](int64_t i) const {
  return seed_ + (i < values_.size() ? std::bit_cast<uint64_t>(values_[i]) : i);
}

Tensor pushed(const Tensor& x, const Array<double>& distances, const Keys& keys, int run) {
  return changed(x, [&](int64_t i, double value) -> std::optional<double> {
    const double by = distances[i];
    if (!(by > 0 && by < HUGE_VAL)) return std::nullopt;
    if (run >= kFirstSparseRun && Random(~keys[i]).bits() % (2U << (run / 4 % 5)) != 0) return std::nullopt;
    if (meets_points(run) && std::fabs(value) <= by) return 0.0;
    if (meets_points(run) && by < 0.25 && std::fabs(value - std::nearbyint(value)) <= by) return std::nearbyint(value);
    return value + by * direction(keys[i], run);
  });
}

Tensor made_equal(const Tensor& x, const Tensor& other, const Array<double>& is_near) {
  const Array<const double> targets = widen<double>(broadcast_to(other, is_near.shape()));
  return changed(broadcast_to(x, is_near.shape()),
                 [&](int64_t i, double) { return is_near[i] != 0 ? std::optional(targets[i]) : std::nullopt; });
}

Tensor stepped(const Tensor& x, FunctionRef<double(int64_t)> steps, const Keys& keys, int run) {
  return changed(x, [&](int64_t i, double value) {
    const double by = steps(i);
    return by > 0 && by < HUGE_VAL ? std::optional(value + std::copysign(by, direction(keys[i], run))) : std::nullopt;
  });
}

Value with_other_values(const Value& x, const Value& centre, const Array<double>* allowed, bool may_be_nan,
                        uint64_t seed, int trial) {
  if (allowed == nullptr && trial < 0) return centre;
  if (x.kind() == ValueKind::kSequence) {
    Sequence sequence = x.sequence();
    for (Value& item : sequence.items) item = with_other_values(item, item, nullptr, may_be_nan, ++seed, trial);
    return sequence;
  }
  if (x.kind() == ValueKind::kMap) {
    const Tensor& values = x.map().values;
    return Map{x.map().keys, with_other_values(values, values, nullptr, may_be_nan, seed, trial).tensor()};
  }
  if (x.kind() != ValueKind::kTensor || x.tensor().shape() != centre.tensor().shape()) return x;
  if (x.element_type() == ElementType::kString) {
    Tensor strings = Tensor::like(x.tensor(), x.tensor().shape());
    for (int64_t i = 0; i < strings.size(); ++i) {
      const bool is_open = allowed == nullptr || (*allowed)[i] == HUGE_VAL;
      strings.mutable_strings()[i] = is_open && trial >= 0 ? text(trial) : (is_open ? centre : x).tensor().strings()[i];
    }
    return strings;
  }
  const Tensor reals = as_reals(x.tensor());
  const Array<const double> ours = widen<double>(as_reals(centre.tensor()));
  const Tensor result = changed(reals, [&](int64_t i, double) -> std::optional<double> {
    if (allowed != nullptr && (*allowed)[i] < HUGE_VAL) return std::nullopt;
    if (trial < 0) return ours[i];
    return other_value(ours[i], is_floating(reals.type()), may_be_nan, direction(seed + i, trial), trial);
  });
  return reals.type() == x.element_type() ? result : as_complex(rounded(result));
}

Tensor with_far_values(const Tensor& x, const Array<double>* allowed, int run) {
  return changed(x, [&](int64_t i, double value) -> std::optional<double> {
    if ((allowed != nullptr && (*allowed)[i] < HUGE_VAL) || !std::isfinite(value)) return std::nullopt;
    if (!is_floating(x.type())) return run % 2 == 0 ? HUGE_VAL : -HUGE_VAL;
    return run % 2 == 1 ? NAN : value > 0 ? -kFar : kFar;
  });
}

}  // namespace assay
