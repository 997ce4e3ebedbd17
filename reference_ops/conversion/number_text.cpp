#include "reference_ops/conversion/number_text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfenv>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdlib>

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

template <class T>
std::string plain_decimal(T value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "INF" : "-INF";
  std::array<char, 400> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value, std::chars_format::fixed).ptr};
}

double parse_real(const std::string& number, int rounding) {
  static const auto kPlainLocale = newlocale(LC_ALL_MASK, "C", nullptr);
  char* end = nullptr;
  std::fesetround(rounding);
  const double value = strtod_l(number.c_str(), &end, kPlainLocale);
  std::fesetround(FE_TONEAREST);
  const std::string_view rest = std::string_view(number).substr(end - number.c_str());
  require(end != number.c_str() && rest.find_first_not_of(kSpaces) == std::string_view::npos, "'", number,
          "' is not a number");
  return value;
}

// Of the two doubles around the decimal, the odd one: rounding it to a narrower type is then a single rounding.
double parse_to_odd(const std::string& number) {
  const double below = parse_real(number, FE_DOWNWARD);
  return (std::bit_cast<uint64_t>(below) & 1) != 0 ? below : parse_real(number, FE_UPWARD);
}

struct Integer {
  bool negative;
  uint64_t magnitude = 0;  // its low 64 bits
  bool overflowed = false;

  bool fits(ElementType type) const {
    return !overflowed &&
           magnitude <= (negative ? 0 - static_cast<uint64_t>(lowest_integer(type)) : largest_integer(type));
  }
};

std::optional<Integer> parse_integer(std::string_view number) {
  number = number.substr(0, number.find_last_not_of(kSpaces) + 1);
  number.remove_prefix(std::min(number.size(), number.find_first_not_of(kSpaces)));
  Integer value{number.starts_with('-')};
  if (value.negative || number.starts_with('+')) number.remove_prefix(1);
  if (number.empty() || number.find_first_not_of("0123456789") != std::string_view::npos) return std::nullopt;
  for (const char digit : number) {
    value.overflowed |= __builtin_mul_overflow(value.magnitude, 10, &value.magnitude);
    value.overflowed |= __builtin_add_overflow(value.magnitude, digit - '0', &value.magnitude);
  }
  return value;
}

}  // namespace

Tensor numbers_to_text(const Tensor& numbers) {
  Tensor result(ElementType::kString, numbers.shape());
  with_arithmetic(numbers.type(), [&]<class T>() {
    std::ranges::transform(widen<T>(rounded(numbers)), result.mutable_strings().begin(), [&](T value) {
      if constexpr (std::is_same_v<T, double>) {
        return numbers.type() == ElementType::kFloat64 ? plain_decimal(value)
                                                       : plain_decimal(static_cast<float>(value));
      } else {
        return std::to_string(value);
      }
    });
  });
  return result;
}

Tensor text_to_numbers(const Node& node, const Tensor& strings, ElementType type) {
  if (!is_integer(type)) {
    Array<double> reals(strings.shape());
    std::ranges::transform(strings.strings(), reals.begin(), [type](const std::string& number) {
      return type == ElementType::kFloat64 ? parse_real(number, FE_TONEAREST) : parse_to_odd(number);
    });
    return reals;
  }
  Array<uint64_t> integers(strings.shape());
  std::ranges::transform(strings.strings(), integers.begin(), [&](const std::string& number) {
    if (const std::optional<Integer> exact = parse_integer(number)) {
      if (!exact->fits(type)) node.unspecified(text("a value outside the range of ", type, " wraps"));
      return exact->negative ? 0 - exact->magnitude : exact->magnitude;
    }
    node.unspecified("text that is not an integer is cast to one by truncation");
    return element<uint64_t>(make_scalar(ElementType::kFloat64, parse_real(number, FE_TOWARDZERO)));
  });
  return integers;
}

}  // namespace assay
