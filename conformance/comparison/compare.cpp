#include "conformance/comparison/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

std::string show(const Tensor& tensor, int64_t flat) {
  if (tensor.type() == ElementType::kString)
    return text("\"", absl::Utf8SafeCEscape(tensor.strings()[flat].substr(0, 80)), "\"");
  if (is_floating(tensor.type()))
    return absl::StrFormat("%.*g", tensor.storage() == ElementType::kFloat64 ? 17 : 9, element<double>(tensor, flat));
  return is_signed(tensor.type()) ? text(element<int64_t>(tensor, flat)) : text(element<uint64_t>(tensor, flat));
}

double largest_finite(const Array<const double>& values) {
  double largest = 0;
  for (const double value : values) largest = std::isfinite(value) ? std::max(largest, std::fabs(value)) : largest;
  return largest;
}

Array<double> exact_excess(const Tensor& got, const Tensor& want) {
  Array<double> excess(want.shape());
  if (want.type() == ElementType::kString) {
    for (int64_t i = 0; i < want.size(); ++i) excess[i] = got.strings()[i] == want.strings()[i] ? 0 : 2;
    return excess;
  }
  with_arithmetic(want.type(), [&]<class T>() {
    const Array<const T> a = widen<T>(got);
    const Array<const T> b = widen<T>(want);
    for (int64_t i = 0; i < want.size(); ++i) excess[i] = a[i] == b[i] ? 0 : 2 + std::fabs(1.0 * a[i] - 1.0 * b[i]);
  });
  return excess;
}

// Rounded up to two digits, as a person would write it.
double tidy(double value) {
  const double unit = std::pow(10.0, std::floor(std::log10(value)) - 1);
  return std::stod(absl::StrFormat("%.2g", (std::floor(value / unit) + 1) * unit));
}

void suggest_tolerance(const Array<const double>& got, const Array<const double>& want, const Array<double>& excess,
                       const Tolerance& tolerance, Mismatch& mismatch) {
  const double scale = largest_finite(want);
  double rtol = 0;
  double atol = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    if (excess[i] <= 1) continue;
    const double error = std::fabs(got[i] - want[i]);
    const bool slightly_off =
        error <= 10 * tolerance.rtol * std::fabs(want[i]) && error <= kRoundingShare * std::fabs(want[i]);
    if (!slightly_off && !(error <= std::min(kRoundingUlps * ulp(want.type(), scale), kRoundingShare * scale))) return;
    if (slightly_off) rtol = std::max(rtol, error / std::fabs(want[i]));
    if (!slightly_off) atol = std::max(atol, error);
  }
  mismatch.needed_rtol = rtol > 0 ? tidy(rtol) : tolerance.rtol;
  mismatch.needed_atol = atol > 1e-300 ? tidy(atol) : tolerance.atol;
}

std::optional<Mismatch> compare_reals(const Array<const double>& got, const Array<const double>& want,
                                      const Tolerance& tolerance) {
  const bool by_rms = tolerance.rule == Tolerance::Rule::kRms;
  const double rms_limit = by_rms ? tolerance.rms_epsilons * ulp(want.type(), 1) : 0;
  const double scale = by_rms ? std::max(largest_finite(got), largest_finite(want)) : 0;
  const Array<double> excess(want.shape());
  double squares = 0;
  for (int64_t i = 0; i < want.size(); ++i) {
    if (same(got[i], want[i])) continue;
    const double error = std::fabs(got[i] - want[i]);
    if (!std::isfinite(got[i]) || !std::isfinite(want[i])) {
      squares = excess[i] = HUGE_VAL;
    } else if (by_rms) {
      excess[i] = error / scale / rms_limit;
      squares += (error / scale) * (error / scale);
    } else if (tolerance.rule == Tolerance::Rule::kUlp) {
      excess[i] = ulp_distance(want.type(), got[i], want[i]) / tolerance.max_ulp;
    } else {
      excess[i] = error / (tolerance.atol + tolerance.rtol * std::fabs(want[i]));
    }
  }
  const double rms = std::sqrt(squares / want.size());
  if (by_rms && rms <= rms_limit) return std::nullopt;
  std::optional<Mismatch> mismatch = describe_excess(got, want, excess);
  if (mismatch && by_rms)
    mismatch->message +=
        absl::StrFormat("; the RMS error is %.3g of the range, over the limit of %.3g", rms, rms_limit);
  if (mismatch && tolerance.rule == Tolerance::Rule::kOnnx) suggest_tolerance(got, want, excess, tolerance, *mismatch);
  return mismatch;
}

// As numpy does it: a value is NaN if either part is, and an infinite one equals only itself.
std::optional<Mismatch> compare_by_modulus(const Array<const double>& got, const Array<const double>& want,
                                           const Tolerance& tolerance) {
  const Array<double> excess(want.shape());
  for (int64_t i = 0; i < want.size(); i += 2) {
    const bool both_nan =
        (std::isnan(got[i]) || std::isnan(got[i + 1])) && (std::isnan(want[i]) || std::isnan(want[i + 1]));
    if (both_nan || (got[i] == want[i] && got[i + 1] == want[i + 1])) continue;
    const double real = got[i] - want[i];
    const double imaginary = got[i + 1] - want[i + 1];
    const double allowed = tolerance.atol + tolerance.rtol * std::hypot(want[i], want[i + 1]);
    const bool is_finite = std::isfinite(real) && std::isfinite(imaginary);
    const bool real_is_worse = same(got[i + 1], want[i + 1]) || std::fabs(real) >= std::fabs(imaginary);
    excess[real_is_worse ? i : i + 1] = is_finite ? std::hypot(real, imaginary) / allowed : HUGE_VAL;
  }
  return describe_excess(got, want, excess);
}

std::optional<Mismatch> compare_tensors(const Tensor& got, const Tensor& want, const Tolerance& tolerance) {
  if (std::optional<Mismatch> layout = compare_layout(got, want)) return layout;
  if (has_same_bits(got, want)) return std::nullopt;
  if (!is_floating(as_reals(want).type())) return describe_excess(got, want, exact_excess(got, want));
  const Array<const double> a = widen<double>(as_reals(got));
  const Array<const double> b = widen<double>(as_reals(want));
  const bool by_modulus = !is_floating(want.type()) && tolerance.rule == Tolerance::Rule::kOnnx;
  const std::optional<Mismatch> mismatch =
      by_modulus ? compare_by_modulus(a, b, tolerance) : compare_reals(a, b, tolerance);
  const bool signs_count =
      tolerance.signed_zeros || (tolerance.rule == Tolerance::Rule::kUlp && tolerance.max_ulp == 0);
  return mismatch || !signs_count ? mismatch : compare_zeros(a, b);
}

std::optional<Mismatch> within(std::string_view place, std::optional<Mismatch> mismatch) {
  if (mismatch) mismatch->message = text(place, ": ", mismatch->message);
  return mismatch;
}

}  // namespace

Tolerance::Rule parse_rule(std::string_view name) {
  constexpr std::string_view kRules[] = {"onnx", "ulp", "rms", "bound"};
  const auto* known = std::ranges::find(kRules, name);
  require(known != std::end(kRules), "'", name, "' is not a way to compare");
  return static_cast<Tolerance::Rule>(known - kRules);
}

double ulp_distance(ElementType type, double a, double b) {
  if (same(a, b)) return 0;
  if (std::isnan(a) || std::isnan(b)) return HUGE_VAL;
  if (!is_floating(type)) return std::fabs(a - b);
  if (type == ElementType::kFloat8E8M0) return std::fabs(std::log2(a / b));
  // The codes of a sign's values count upwards from zero.
  const auto rank = [type](double value) -> uint64_t {
    const double magnitude = std::fabs(value);
    if (type == ElementType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(magnitude));
    uint64_t code = 0;
    encode(&magnitude, 1, type, reinterpret_cast<std::byte*>(&code));
    return code;
  };
  const uint64_t x = rank(a);
  const uint64_t y = rank(b);
  return static_cast<double>(std::signbit(a) != std::signbit(b) ? x + y : std::max(x, y) - std::min(x, y));
}

ErrorMap map_errors(const Array<double>& excess) {
  const int64_t width = excess.rank() == 0 ? 1 : excess.dim(-1);
  const int64_t height = excess.size() / width;
  const int64_t columns = std::min<int64_t>(width, 48);
  const int64_t rows = std::min<int64_t>(height, 16);
  ErrorMap map{excess.shape(), static_cast<int>(columns), std::string(rows * columns, '0')};
  for (int64_t i = 0; i < excess.size(); ++i) {
    if (excess[i] == 0) continue;
    char& cell = map.cells[i / width * rows / height * columns + i % width * columns / width];
    cell = std::max<char>(cell, excess[i] <= 1 ? '1' : '2' + static_cast<int>(std::min(std::log10(excess[i]), 7.0)));
  }
  return map;
}

std::optional<Mismatch> describe_excess(const Tensor& got, const Tensor& want, const Array<double>& excess) {
  const int64_t count = std::ranges::count_if(excess, [](double ratio) { return ratio > 1; });
  if (count == 0) return std::nullopt;
  const int64_t worst = std::ranges::max_element(excess) - excess.begin();
  const Tensor shown_got = rounded(got.part(worst, {}));
  const Tensor shown_want = rounded(want.part(worst, {}));
  std::string message =
      text(count, " of ", want.size(), " elements differ; the worst is at ", unravel(worst, want.shape()), ": got ",
           show(shown_got, 0), ", expected ", show(shown_want, 0));
  if (is_floating(want.type())) {
    message += absl::StrFormat(" (%.0f ULP)",
                               ulp_distance(want.type(), element<double>(shown_got), element<double>(shown_want)));
  }
  return Mismatch{message, map_errors(excess)};
}

std::optional<Mismatch> compare_layout(const Tensor& got, const Tensor& want) {
  if (got.type() != want.type()) return Mismatch{text("the type is ", got.type(), ", expected ", want.type())};
  if (got.shape() != want.shape()) return Mismatch{text("the shape is ", got.shape(), ", expected ", want.shape())};
  return std::nullopt;
}

std::optional<Mismatch> compare_zeros(const Tensor& got, const Tensor& want) {
  const Array<const double> a = widen<double>(got);
  const Array<const double> b = widen<double>(want);
  const Array<double> excess(want.shape());
  for (int64_t i = 0; i < b.size(); ++i)
    excess[i] = a[i] == 0 && b[i] == 0 && std::signbit(a[i]) != std::signbit(b[i]) ? 2 : 0;
  std::optional<Mismatch> mismatch = describe_excess(got, want, excess);
  if (mismatch) mismatch->message += "; the sign of zero counts here";
  return mismatch;
}

std::optional<Mismatch> compare(const Value& got_value, const Value& want_value, const Tolerance& tolerance) {
  const Value got = unwrapped(got_value);
  const Value want = unwrapped(want_value);
  const bool lengths_differ = got.kind() == ValueKind::kSequence && want.kind() == got.kind() &&
                              got.sequence().items.size() != want.sequence().items.size();
  if (got.kind() != want.kind() || lengths_differ) return Mismatch{text("got ", got, ", expected ", want)};
  if (want.kind() == ValueKind::kTensor) return compare_tensors(got.tensor(), want.tensor(), tolerance);
  if (want.kind() == ValueKind::kMap) {
    if (got.map().keys.size() + want.map().keys.size() == 0) return std::nullopt;
    const Map a = sorted_by_key(got.map());
    const Map b = sorted_by_key(want.map());
    if (std::optional<Mismatch> keys = compare_tensors(a.keys, b.keys, tolerance)) return within("keys", keys);
    return within("values", compare_tensors(a.values, b.values, tolerance));
  }
  for (size_t i = 0; want.kind() == ValueKind::kSequence && i < want.sequence().items.size(); ++i) {
    if (auto mismatch = compare(got.sequence().items[i], want.sequence().items[i], tolerance))
      return within(text("item ", i), mismatch);
  }
  return std::nullopt;
}

std::optional<Mismatch> compare_outputs(const std::vector<Value>& got, const std::vector<Value>& want,
                                        const std::vector<ValueInfo>& declared, const Tolerance& tolerance,
                                        const std::vector<bool>& moved) {
  if (got.size() != want.size()) return Mismatch{text("got ", got.size(), " outputs, expected ", want.size())};
  std::optional<Mismatch> first;
  for (size_t i = 0; i < want.size(); ++i) {
    Tolerance own = tolerance;
    own.signed_zeros |= i < moved.size() && moved[i];
    std::optional<Mismatch> mismatch = compare(got[i], want[i], own);
    if (!mismatch) continue;
    mismatch = within(text("output ", i, i < declared.size() ? text(" '", declared[i].name, "'") : ""), mismatch);
    // A later output may be wrong where the first is only imprecise.
    if (!mismatch->needed_rtol) return mismatch;
    if (!first) first = mismatch;
    first->needed_rtol = std::max(first->needed_rtol, mismatch->needed_rtol);
    first->needed_atol = std::max(first->needed_atol, mismatch->needed_atol);
  }
  return first;
}

}  // namespace assay
