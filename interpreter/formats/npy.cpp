#include "interpreter/formats/npy.h"

#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "interpreter/formats/message_file.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/text/unicode.h"

namespace assay {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// Numpy's code for a type, as in "f4"; empty where it has none.
std::string code_of(ElementType type) {
  const TypeInfo& format = info(type);
  const bool ieee = type == ElementType::kFloat16 || format.bits >= 32;
  if (type == ElementType::kBool) return "b1";
  if (format.kind == TypeKind::kComplex) return text("c", format.bytes);
  if (is_floating(type) && ieee) return text("f", format.bytes);
  if (is_integer(type) && format.bits >= 8) return text(is_signed(type) ? "i" : "u", format.bytes);
  return "";
}

ElementType type_of_code(const std::string& code) {
  if (code[0] == 'U' || code[0] == 'S') return ElementType::kString;
  for (int number = 1; number < kElementTypeCount; ++number) {
    if (code_of(static_cast<ElementType>(number)) == code) return static_cast<ElementType>(number);
  }
  unsupported("numpy's type '", code, "' does not identify an ONNX element type: save the tensor as .pb");
}

std::string decode_text(std::string_view field, bool wide) {
  std::string element;
  for (size_t i = 0; wide && i < field.size(); i += 4) {
    utf8proc_int32_t code_point = 0;
    std::memcpy(&code_point, field.data() + i, 4);
    require(utf8proc_codepoint_valid(code_point), "it holds the invalid character ", code_point);
    utf8proc_uint8_t encoded[4];
    element.append(reinterpret_cast<char*>(encoded), utf8proc_encode_char(code_point, encoded));
  }
  if (!wide) element = field;
  element.erase(element.find_last_not_of('\0') + 1);
  return element;
}

// As fixed-width UTF-32; sets the code.
std::string encode_text(const Tensor& tensor, std::string& code) {
  std::vector<std::u32string> elements;
  size_t width = 1;
  for (std::string_view rest : tensor.strings()) {
    std::u32string& element = elements.emplace_back();
    while (!rest.empty()) element += static_cast<char32_t>(pop_character(rest));
    width = std::max(width, element.size());
  }
  code = text("U", width);
  std::string data;
  for (std::u32string& element : elements) {
    element.resize(width);
    data.append(reinterpret_cast<const char*>(element.data()), 4 * width);
  }
  return data;
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  refuse_placeholder(bytes, "a .npy file");
  require(bytes.size() >= 12 && bytes.starts_with(kMagic), "it is not a .npy file");
  if (bytes[6] < 1 || bytes[6] > 3) unsupported(".npy version ", static_cast<int>(bytes[6]), " is unknown");
  const size_t start = bytes[6] == 1 ? 10 : 12;
  size_t header_size = 0;
  std::memcpy(&header_size, bytes.data() + 8, start - 8);
  require(header_size <= bytes.size() - start, "its header is truncated");
  const std::string_view header = bytes.substr(start, header_size);

  static const LazyRE2 kType = {R"('descr'\s*:\s*'([<>|=]?)([a-zA-Z](\d{1,9}))')"};
  static const LazyRE2 kOrder = {R"('fortran_order'\s*:\s*(True|False))"};
  static const LazyRE2 kShape = {R"('shape'\s*:\s*\(([^)]*)\))"};
  std::string byte_order, code, axis_order, dims;
  int64_t width = 0;
  require(RE2::PartialMatch(header, *kType, &byte_order, &code, &width),
          "it holds objects or records, not plain elements");
  require(RE2::PartialMatch(header, *kOrder, &axis_order) && RE2::PartialMatch(header, *kShape, &dims),
          "its header is damaged");
  Shape shape;
  for (const std::string_view dim : absl::StrSplit(dims, absl::ByAnyChar(",L"), absl::SkipWhitespace())) {
    require(absl::SimpleAtoi(dim, &shape.emplace_back()), "its shape (", dims, ") is damaged");
  }
  if (axis_order == "True") std::ranges::reverse(shape);

  const ElementType type = type_of_code(code);
  if (code[0] == 'U') width *= 4;
  std::string data(bytes.substr(start + header_size));
  require(width > 0 && std::ssize(data) == checked_multiply(element_count(shape), width), "it holds ", data.size(),
          " bytes, which do not fit ", type, shape);
  const int64_t unit = code[0] == 'U' ? 4 : code[0] == 'S' ? 1 : code[0] == 'c' ? width / 2 : width;
  for (auto at = data.begin(); byte_order == ">" && at != data.end(); at += unit) std::reverse(at, at + unit);
  if (type == ElementType::kBool) std::ranges::replace_if(data, [](char byte) { return byte != 0; }, 1);

  Tensor tensor(type, shape);
  if (type != ElementType::kString) std::memcpy(tensor.mutable_bytes(), data.data(), data.size());
  for (int64_t i = 0; type == ElementType::kString && i < tensor.size(); ++i) {
    tensor.mutable_strings()[i] = decode_text(std::string_view(data).substr(i * width, width), code[0] == 'U');
  }
  Ints axes = count_up(tensor.rank());
  if (axis_order == "True") std::ranges::reverse(axes);
  return transpose(tensor, axes);
}

std::string serialize_npy(const Tensor& tensor) {
  Tensor stored = rounded(tensor);
  if (is_numeric(stored.type()) && code_of(stored.type()).empty()) {
    stored = converted(stored, is_floating(stored.type()) ? ElementType::kFloat32
                               : is_signed(stored.type()) ? ElementType::kInt8
                                                          : ElementType::kUint8);
  }
  std::string code = code_of(stored.type());
  const std::string data = code.empty()
                               ? encode_text(stored, code)
                               : std::string(reinterpret_cast<const char*>(stored.bytes()), stored.byte_size());
  std::string header = text("{'descr': '<", code, "', 'fortran_order': False, 'shape': (");
  for (const int64_t dim : stored.shape()) header += text(dim, ",");
  header += "), }";
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';
  const std::string version_and_size = {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  return text(kMagic, version_and_size, header, data);
}

}  // namespace assay
