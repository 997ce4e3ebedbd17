#include "reference_ops/bounds/parts.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "reference_ops/primitives/any_element.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

void add_parts(const Value& wrapped, std::vector<Tensor>& parts) {
  const Value value = unwrapped(wrapped);
  if (value.kind() == ValueKind::kTensor) parts.push_back(value.tensor());
  if (value.kind() == ValueKind::kMap && value.map().keys.size() > 0) {
    const Map map = sorted_by_key(value.map());
    parts.insert(parts.end(), {map.keys, map.values});
  }
  if (value.kind() != ValueKind::kSequence) return;
  for (const Value& item : value.sequence().items) add_parts(item, parts);
}

}  // namespace

Tensor as_reals(const Tensor& tensor) {
  return info(tensor.type()).kind == TypeKind::kComplex ? as_real_pairs(tensor) : tensor;
}

Value unwrapped(const Value& value) {
  return value.kind() == ValueKind::kOptional && value.optional().content ? *value.optional().content : value;
}

Map sorted_by_key(const Map& map) {
  Ints order = count_up(map.keys.size());
  if (map.keys.type() == ElementType::kString) {
    std::ranges::sort(order, {}, [&](int64_t i) -> const std::string& { return map.keys.strings()[i]; });
  } else {
    std::ranges::sort(order, {}, [keys = widen<int64_t>(map.keys)](int64_t i) { return keys[i]; });
  }
  return {take(map.keys, 0, order), take(map.values, 0, order)};
}

std::vector<Tensor> parts_of(const Value& value) {
  std::vector<Tensor> parts;
  add_parts(value, parts);
  return parts;
}

bool has_nonfinite(const Value& value) {
  return value.kind() == ValueKind::kTensor && is_floating(value.element_type()) &&
         any_element(value.tensor(), [](double x) { return !std::isfinite(x); });
}

bool has_same_bits(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  if (a.type() == ElementType::kString) return std::ranges::equal(a.strings(), b.strings());
  return a.size() == 0 || (a.storage() == b.storage() &&
                           (a.bytes() == b.bytes() || std::memcmp(a.bytes(), b.bytes(), a.byte_size()) == 0));
}

bool same_structure(const Value& a, const Value& b) {
  const Value first = unwrapped(a);
  const Value second = unwrapped(b);
  if (first.kind() != second.kind()) return false;
  if (first.kind() == ValueKind::kMap) return first.map().keys.size() == second.map().keys.size();
  return first.kind() != ValueKind::kSequence ||
         std::ranges::equal(first.sequence().items, second.sequence().items, same_structure);
}

}  // namespace assay
