#include "reference_ops/base/value.h"

#include <algorithm>
#include <array>

namespace assay {

std::string_view to_string(ValueKind kind) {
  constexpr std::array<std::string_view, 5> kNames = {"nothing", "tensor", "sequence", "optional", "map"};
  return kNames[static_cast<size_t>(kind)];
}

Value::Value(Sequence sequence) {
  if (!sequence.items.empty()) sequence.element_type = sequence.items.front().element_type();
  content_ = std::make_shared<Sequence>(std::move(sequence));
}
Value::Value(Map map) : content_(std::make_shared<const Map>(std::move(map))) {}
Value::Value(const Value&) = default;
Value::Value(Value&&) noexcept = default;
Value& Value::operator=(const Value&) = default;
Value& Value::operator=(Value&&) noexcept = default;
Value::~Value() = default;

void Value::expect(ValueKind wanted) const {
  if (kind() != wanted) invalid("expected ", to_string(wanted), ", got ", to_string(kind()));
}

const Tensor& Value::tensor() const {
  expect(ValueKind::kTensor);
  return std::get<Tensor>(content_);
}

const Sequence& Value::sequence() const {
  expect(ValueKind::kSequence);
  return *std::get<std::shared_ptr<Sequence>>(content_);
}

const Optional& Value::optional() const {
  expect(ValueKind::kOptional);
  return std::get<Optional>(content_);
}

const Map& Value::map() const {
  expect(ValueKind::kMap);
  return *std::get<std::shared_ptr<const Map>>(content_);
}

Sequence Value::release_sequence() && {
  expect(ValueKind::kSequence);
  const auto& shared = std::get<std::shared_ptr<Sequence>>(content_);
  if (shared.use_count() == 1) return std::move(*shared);
  return *shared;
}

ElementType Value::element_type() const {
  switch (kind()) {
    case ValueKind::kTensor:
      return std::get<Tensor>(content_).type();
    case ValueKind::kSequence:
      return sequence().element_type;
    case ValueKind::kOptional:
      return optional().content ? optional().content->element_type() : ElementType::kUndefined;
    case ValueKind::kMap:
      return map().values.type();
    default:
      return ElementType::kUndefined;
  }
}

void append_text(std::string& out, const Value& value) {
  switch (value.kind()) {
    case ValueKind::kTensor:
      out += text(value.tensor().type(), value.tensor().shape());
      break;
    case ValueKind::kSequence:
      out += text("sequence of ", value.sequence().items.size());
      if (value.element_type() != ElementType::kUndefined) out += text(" (", value.element_type(), ")");
      break;
    case ValueKind::kOptional:
      out += value.optional().content ? text("optional ", *value.optional().content) : "empty optional";
      break;
    case ValueKind::kMap:
      out += text("map of ", value.map().keys.size(), " from ", value.map().keys.type(), " to ", value.element_type());
      break;
    default:
      out += "nothing";
  }
}

bool ValueType::admits(const Value& value) const {
  const auto is_element = [](ElementType declared, ElementType actual) {
    return declared == ElementType::kUndefined || actual == ElementType::kUndefined || declared == actual;
  };
  const auto is_inner = [this](const Value& item) { return !inner || inner->admits(item); };
  if (kind == ValueKind::kAbsent) return true;
  if (kind != value.kind()) return false;
  switch (kind) {
    case ValueKind::kTensor:
      return is_element(element_type, value.tensor().type()) &&
             (!shape || std::ranges::equal(*shape, value.tensor().shape(), [](const Dimension& dim, int64_t size) {
               return dim.size < 0 || dim.size == size;
             }));
    case ValueKind::kSequence:
      return std::ranges::all_of(value.sequence().items, is_inner);
    case ValueKind::kOptional:
      return !value.optional().content || is_inner(*value.optional().content);
    default:
      return is_element(element_type, value.map().keys.type()) &&
             (!inner || is_element(inner->element_type, value.map().values.type()));
  }
}

void append_text(std::string& out, const ValueType& type) {
  if (type.kind != ValueKind::kTensor) {
    out += type.kind == ValueKind::kAbsent ? "any type" : to_string(type.kind);
    if (type.kind == ValueKind::kMap) out += text(" from ", type.element_type);
    if (type.inner) out += text(type.kind == ValueKind::kMap ? " to " : " of ", *type.inner);
    return;
  }
  append_text(out, type.element_type);
  if (!type.shape) return;
  out += '[';
  for (const Dimension& dim : *type.shape) {
    if (out.back() != '[') out += ", ";
    out += dim.size >= 0 ? std::to_string(dim.size) : dim.name.empty() ? "?" : dim.name;
  }
  out += ']';
}

}  // namespace assay
