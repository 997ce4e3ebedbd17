#include "reference_ops/base/element_type.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <limits>

#include "reference_ops/base/error.h"
#include "reference_ops/base/ulp.h"

namespace assay {

using enum TypeKind;

const TypeInfo kTypeInfo[kElementTypeCount] = {
    {"undefined", "undefined", kNone, 0, 0},
    {"float32", "float", kFloating, 32, 4, 23, -126, std::numeric_limits<float>::max()},
    {"uint8", "uint8", kUnsigned, 8, 1},
    {"int8", "int8", kSigned, 8, 1},
    {"uint16", "uint16", kUnsigned, 16, 2},
    {"int16", "int16", kSigned, 16, 2},
    {"int32", "int32", kSigned, 32, 4},
    {"int64", "int64", kSigned, 64, 8},
    {"string", "string", kString, 0, sizeof(std::string)},
    {"bool", "bool", kBool, 8, 1},
    {"float16", "float16", kFloating, 16, 2, 10, -14, 65504},
    {"float64", "double", kFloating, 64, 8, 52, -1022, std::numeric_limits<double>::max()},
    {"uint32", "uint32", kUnsigned, 32, 4},
    {"uint64", "uint64", kUnsigned, 64, 8},
    {"complex64", "complex64", kComplex, 64, 8},
    {"complex128", "complex128", kComplex, 128, 16},
    {"bfloat16", "bfloat16", kFloating, 16, 2, 7, -126, 0x1.FEp127},
    {"float8_e4m3fn", "float8e4m3fn", kFloating, 8, 1, 3, -6, 448, Specials::kNanIsAllOnes},
    {"float8_e4m3fnuz", "float8e4m3fnuz", kFloating, 8, 1, 3, -7, 240, Specials::kNanIsMinusZero},
    {"float8_e5m2", "float8e5m2", kFloating, 8, 1, 2, -14, 57344},
    {"float8_e5m2fnuz", "float8e5m2fnuz", kFloating, 8, 1, 2, -15, 57344, Specials::kNanIsMinusZero},
    {"uint4", "uint4", kUnsigned, 4, 1},
    {"int4", "int4", kSigned, 4, 1},
    {"float4_e2m1fn", "float4e2m1", kFloating, 4, 1, 1, 0, 6, Specials::kNone},
    {"float8_e8m0fnu", "float8e8m0", kFloating, 8, 1, 0, -127, 0x1p127, Specials::kNanIsAllOnes},
    {"uint2", "uint2", kUnsigned, 2, 1},
    {"int2", "int2", kSigned, 2, 1},
    {"float6_e2m3fn", "float6e2m3", kFloating, 6, 1, 3, 0, 7.5, Specials::kNone},
    {"float6_e3m2fn", "float6e3m2", kFloating, 6, 1, 2, -2, 28, Specials::kNone},
};

ElementType element_type_from_number(int64_t number) {
  if (number >= kElementTypeCount) {
    unsupported("element type ", number, " is unknown; the newest known is ", kElementTypeCount - 1);
  }
  require(number > 0, number, " is not an element type");
  return static_cast<ElementType>(number);
}

std::optional<ElementType> parse_element_type(std::string_view name) {
  const auto spells = [name](std::string_view known) {
    return std::ranges::equal(known, name, [](char a, unsigned char b) { return a == std::tolower(b); });
  };
  for (int i = 1; i < kElementTypeCount; ++i) {
    if (spells(kTypeInfo[i].name) || spells(kTypeInfo[i].onnx_name)) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

void append_text(std::string& out, ElementType type) { out += info(type).name; }

int64_t lowest_integer(ElementType type) {
  return is_signed(type) ? -static_cast<int64_t>(largest_integer(type)) - 1 : 0;
}

uint64_t largest_integer(ElementType type) {
  if (type == ElementType::kBool) return 1;
  require(is_integer(type), type, " is not an integer type");
  return ~uint64_t{0} >> (64 - info(type).bits + (is_signed(type) ? 1 : 0));
}

double ulp(ElementType type, double value) { return UlpOf(type)(value); }

void refuse_arithmetic(ElementType type) { unsupported("cannot compute with elements of type ", type); }

}  // namespace assay
