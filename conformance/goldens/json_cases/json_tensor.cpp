#include "conformance/goldens/json_cases/json_tensor.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/functions/wide_real.h"

namespace assay {
namespace {

// Past this, a JSON number may have lost digits on its way.
constexpr double kLargestSafeInteger = 0x1p53;
// What a value costs as a JSON node and as text.
constexpr int64_t kBytesPerSpelledValue = 64;

std::string shown(const OrderedJson& json) {
  return json.is_array() ? "a list" : json.is_object() ? "an object" : json.dump(-1, ' ', true).substr(0, 60);
}

std::string read_string(const OrderedJson& json) {
  if (!json.is_string()) invalid(shown(json), " is not a string");
  return json;
}

std::string read_keyword(const OrderedJson& json) {
  return absl::AsciiStrToLower(absl::StripAsciiWhitespace(read_string(json)));
}

template <class T>
T read_integer(const OrderedJson& json, ElementType type) {
  absl::int128 value = 0;
  if (json.is_boolean()) {
    value = json.get<bool>() ? 1 : 0;
  } else if (json.is_number_unsigned()) {
    value = json.get<uint64_t>();
  } else if (json.is_number_integer()) {
    value = json.get<int64_t>();
  } else if (json.is_number_float() && std::trunc(json.get<double>()) == json.get<double>()) {
    if (std::fabs(json.get<double>()) >= kLargestSafeInteger)
      invalid(shown(json), " may have lost digits: write a large integer as a string");
    value = json.get<int64_t>();
  } else if (!json.is_string() || !absl::SimpleAtoi(json.get<std::string>(), &value)) {
    invalid(shown(json), " is not an integer");
  }
  if (value < lowest_integer(type) || value > largest_integer(type)) invalid(shown(json), " does not fit ", type);
  return static_cast<T>(value);
}

// Rounding may change a value's last digits, but not make it infinite, NaN or the type's largest.
double within_range(double value, ElementType type) {
  const TypeInfo& format = info(type);
  const double stored = round_to(type, value);
  const bool fits = std::isfinite(value)
                        ? std::isfinite(stored) && std::fabs(value) <= format.largest + ulp(type, format.largest) / 2
                    : std::isnan(value) ? std::isnan(stored)
                                        : stored == value;
  require(fits, value, " does not fit ", type);
  return value;
}

// Calls `take(i, element)` for a single value, or for each of a list.
template <class F>
void for_each_element(const OrderedJson& json, const F& take) {
  if (!json.is_array()) return take(0, json);
  for (size_t i = 0; i < json.size(); ++i) {
    try {
      take(i, json[i]);
    } catch (const Error&) {
      rethrow_at(text("element ", i));
    }
  }
}

double real_member(const OrderedJson& data, const std::string& key, std::optional<double> fallback = std::nullopt) {
  if (fallback && find_member(data, key) == nullptr) return *fallback;
  const OrderedJson& json = member(data, key);
  return at_place(key, [&] {
    const double value = read_real(json);
    require(std::isfinite(value), "it must be finite");
    return value;
  });
}

Tensor linspace(const OrderedJson& data, ElementType type, const Shape& shape) {
  const double start = real_member(data, "start");
  const double end = real_member(data, "end");
  for (const double limit : {start, end}) {
    if (is_floating(type)) within_range(limit, type);
    require(is_floating(type) || (limit >= lowest_integer(type) && limit <= largest_integer(type)), limit,
            " does not fit ", type);
  }
  const Array<double> values(type, shape);
  const int64_t last = values.size() - 1;
  for (int64_t i = 0; i <= last; ++i) {
    const auto between = [&] {
      return start + (WideReal(end) - start) * static_cast<double>(i) / static_cast<double>(last);
    };
    values[i] = i == 0 ? start : i == last ? end : static_cast<double>(between());
  }
  return rounded(values);
}

// This formula is our own: the format names its parameters and no more.
Tensor waves(const OrderedJson& data, ElementType type, const Shape& shape) {
  const double sin_step = real_member(data, "sinStep", 0.13);
  const double cos_step = real_member(data, "cosStep", 0.29);
  const double scale = real_member(data, "scale", 1);
  const double offset = real_member(data, "offset", 0);
  const Array<double> values(type, shape);
  for (int64_t i = 0; i < values.size(); ++i) {
    const double value = offset + scale * (math::sin(i * sin_step) + math::cos(i * cos_step)) / 2;
    values[i] = is_floating(type)
                    ? within_range(round_to(ElementType::kFloat32, within_range(value, ElementType::kFloat32)), type)
                    : std::clamp<double>(std::nearbyint(value), lowest_integer(type),
                                         std::min<double>(largest_integer(type), kLargestSafeInteger));
  }
  return rounded(values);
}

Tensor cycled(const Tensor& period, const Shape& shape) {
  const int64_t count = element_count(shape);
  if (count == 0) return {period.type(), shape};
  require(period.size() > 0, "there is no value to repeat");
  const Tensor row = period.reshaped({period.size()});
  return broadcast_to(row, {ceil_divide(count, row.size()), row.size()}).part(0, shape);
}

Tensor read_data(const OrderedJson& data, ElementType type, const Shape& shape, const OrderedJson& root) {
  const OrderedJson& given_kind = member(data, "kind");
  const std::string kind = at_place("kind", [&] { return read_keyword(given_kind); });
  if (kind == "linspace" || kind == "fillfloat32") {
    require(is_numeric(type), "a formula cannot fill a tensor of ", type);
    return kind == "linspace" ? linspace(data, type, shape) : waves(data, type, shape);
  }
  require(kind == "values" || kind == "cycle" || kind == "constant", "kind: ", shown(given_kind),
          " is not values, constant, cycle, linspace or fillFloat32");
  const std::string key = kind == "constant" ? "value" : "values";
  const OrderedJson& given = member(data, key);
  return at_place(key, [&] {
    const Tensor values = read_elements(resolved(given, root), type);
    require(kind != "constant" || values.size() == 1, "it must be one value");
    if (kind != "values") return cycled(values, shape);
    require(values.size() == element_count(shape), "there are ", values.size(), ", but shape ", shape, " needs ",
            element_count(shape));
    return values.reshaped(shape);
  });
}

OrderedJson spell_real(double value) {
  if (std::isfinite(value)) return value;
  return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
}

}  // namespace

const OrderedJson* find_member(const OrderedJson& object, std::string_view key) {
  if (!object.is_object()) invalid("it must be an object, not ", shown(object));
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const OrderedJson& member(const OrderedJson& object, std::string_view key) {
  const OrderedJson* found = find_member(object, key);
  require(found != nullptr, "'", key, "' is missing");
  return *found;
}

const OrderedJson& resolved(const OrderedJson& json, const OrderedJson& root) {
  if (!json.is_object() || !json.contains("$ref")) return json;
  const std::string target = at_place("$ref", [&] { return read_string(json["$ref"]); });
  require(target.starts_with("#/"), "$ref '", target, "' must point into this file, as #/fixtureArrays/NAME does");
  try {
    return root.at(OrderedJson::json_pointer(target.substr(1)));
  } catch (const OrderedJson::exception&) {
    invalid("$ref '", target, "' points to nothing");
  }
}

ElementType read_element_type(const OrderedJson& json) {
  const ElementType type = parse_element_type(read_keyword(json)).value_or(ElementType::kUndefined);
  require(is_numeric(type) || type == ElementType::kString, shown(json), " is not a type of number, bool or string");
  return type;
}

Shape read_shape(const OrderedJson& json) {
  if (!json.is_array()) invalid("it must be a list, not ", shown(json));
  const Shape shape = to_integers(read_elements(json, ElementType::kInt64));
  element_count(shape);
  return shape;
}

double read_real(const OrderedJson& json) {
  // The parser gives a signed zero integer only for "-0".
  if (json.type() == OrderedJson::value_t::number_integer && json.get<int64_t>() == 0) return -0.0;
  if (json.is_number()) return json.get<double>();
  double value = 0;
  if (!json.is_string() || !absl::SimpleAtod(json.get<std::string>(), &value)) invalid(shown(json), " is not a number");
  require(!std::isinf(value) || absl::StrContainsIgnoreCase(json.get<std::string>(), "inf"), shown(json),
          " does not fit float64");
  return value;
}

Tensor read_elements(const OrderedJson& json, ElementType type) {
  const Shape shape = json.is_array() ? Shape{std::ssize(json)} : Shape{};
  if (type == ElementType::kString) {
    Tensor strings(type, shape);
    for_each_element(json, [&](size_t i, const OrderedJson& one) { strings.mutable_strings()[i] = read_string(one); });
    return strings;
  }
  return with_arithmetic(type, [&]<class T>() {
    const Array<T> values(type, shape);
    for_each_element(json, [&](size_t i, const OrderedJson& one) {
      if constexpr (std::is_same_v<T, double>) {
        values[i] = within_range(read_real(one), type);
      } else {
        values[i] = read_integer<T>(one, type);
      }
    });
    return rounded(values);
  });
}

Tensor read_tensor(const OrderedJson& spec, const OrderedJson& root) {
  const OrderedJson& dtype = member(spec, "dtype");
  const OrderedJson& dims = member(spec, "shape");
  const ElementType type = at_place("dtype", [&] { return read_element_type(dtype); });
  const Shape shape = at_place("shape", [&] { return read_shape(dims); });
  const OrderedJson default_fill = {{"kind", "fillFloat32"}};
  const OrderedJson* data = find_member(spec, "data");
  return at_place("data", [&] { return read_data(data != nullptr ? *data : default_fill, type, shape, root); });
}

bool is_unpublished_fill(const OrderedJson& spec) {
  const OrderedJson* data = find_member(spec, "data");
  return data == nullptr || read_keyword(member(*data, "kind")) == "fillfloat32";
}

OrderedJson spell_data(const Tensor& tensor) {
  check_memory(tensor.size(), kBytesPerSpelledValue);
  OrderedJson values = OrderedJson::array();
  if (tensor.type() == ElementType::kString) {
    for (const std::string& value : tensor.strings()) values.push_back(value);
  } else if (!is_numeric(tensor.type())) {
    unsupported("the JSON case format cannot hold ", tensor.type());
  } else {
    with_arithmetic(tensor.type(), [&]<class T>() {
      for (const T value : widen<T>(tensor)) {
        if constexpr (std::is_same_v<T, double>) {
          values.push_back(spell_real(value));
        } else {
          values.push_back(info(tensor.type()).bits == 64 ? OrderedJson(text(value)) : OrderedJson(value));
        }
      }
    });
  }
  return {{"kind", "values"}, {"values", std::move(values)}};
}

OrderedJson spell_tensor(const Tensor& tensor) {
  return {{"dtype", std::string(info(tensor.type()).name)}, {"shape", tensor.shape()}, {"data", spell_data(tensor)}};
}

}  // namespace assay
