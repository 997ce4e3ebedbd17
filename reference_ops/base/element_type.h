#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace assay {

// Numbered as ONNX numbers them.
enum class ElementType : uint8_t {
  kUndefined,
  kFloat32,
  kUint8,
  kInt8,
  kUint16,
  kInt16,
  kInt32,
  kInt64,
  kString,
  kBool,
  kFloat16,
  kFloat64,
  kUint32,
  kUint64,
  kComplex64,
  kComplex128,
  kBfloat16,
  kFloat8E4M3Fn,
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
  kFloat4E2M1,
  kFloat8E8M0,
  kUint2,
  kInt2,
  kFloat6E2M3,
  kFloat6E3M2,
};
inline constexpr int kElementTypeCount = static_cast<int>(ElementType::kFloat6E3M2) + 1;

enum class TypeKind : uint8_t { kNone, kFloating, kSigned, kUnsigned, kBool, kString, kComplex };

// What a floating format does with the patterns that IEEE 754 reserves.
enum class Specials : uint8_t {
  kIeee,            // infinities and NaNs
  kNanIsAllOnes,    // no infinity
  kNanIsMinusZero,  // no infinity, one zero
  kNone,            // only finite values
};

struct TypeInfo {
  std::string_view name;       // as numpy and ml_dtypes spell it
  std::string_view onnx_name;  // as ONNX's schemas and text syntax spell it
  TypeKind kind;
  int bits;   // in a file
  int bytes;  // in memory, where a type narrower than a byte fills the low bits of one
  // Floating types only.
  int fraction_bits = 0;
  int min_exponent = 0;  // of the smallest normal value
  double largest = 0;
  Specials specials = Specials::kIeee;
};

extern const TypeInfo kTypeInfo[kElementTypeCount];
inline const TypeInfo& info(ElementType type) { return kTypeInfo[static_cast<int>(type)]; }

inline bool is_floating(ElementType type) { return info(type).kind == TypeKind::kFloating; }
inline bool is_signed(ElementType type) { return info(type).kind == TypeKind::kSigned; }
inline bool is_integer(ElementType type) { return is_signed(type) || info(type).kind == TypeKind::kUnsigned; }
inline bool is_numeric(ElementType type) { return is_floating(type) || is_integer(type) || type == ElementType::kBool; }

// Checks a type number read from a model.
ElementType element_type_from_number(int64_t number);
// Takes either spelling, in any letter case.
std::optional<ElementType> parse_element_type(std::string_view name);
void append_text(std::string& out, ElementType type);

// The range of an integer type or bool.
int64_t lowest_integer(ElementType type);
uint64_t largest_integer(ElementType type);

// The distance between neighbouring values of a floating type at `value`; 1 for an integer type.
double ulp(ElementType type, double value);

// The three types that kernels compute in.
template <class T>
concept Arithmetic = std::is_same_v<T, double> || std::is_same_v<T, int64_t> || std::is_same_v<T, uint64_t>;

template <Arithmetic T>
inline constexpr ElementType kStorageOf = std::is_same_v<T, double>    ? ElementType::kFloat64
                                          : std::is_same_v<T, int64_t> ? ElementType::kInt64
                                                                       : ElementType::kUint64;

[[noreturn]] void refuse_arithmetic(ElementType type);

// Calls `f.operator()<T>()` with the arithmetic type that holds every value of `type`.
template <class F>
decltype(auto) with_arithmetic(ElementType type, const F& f) {
  if (is_floating(type)) return f.template operator()<double>();
  if (is_signed(type)) return f.template operator()<int64_t>();
  if (!is_numeric(type)) refuse_arithmetic(type);
  return f.template operator()<uint64_t>();
}

// The same for formulas in which the sign plays no part (+, -, *): integers wrap through uint64_t.
template <class F>
decltype(auto) with_ring(ElementType type, const F& f) {
  if (is_floating(type)) return f.template operator()<double>();
  if (!is_numeric(type)) refuse_arithmetic(type);
  return f.template operator()<uint64_t>();
}

}  // namespace assay
