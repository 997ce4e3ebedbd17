#pragma once

#include <deque>
#include <optional>
#include <variant>
#include <vector>

#include "reference_ops/base/tensor.h"

namespace assay {

enum class ValueKind : uint8_t { kAbsent, kTensor, kSequence, kOptional, kMap };

std::string_view to_string(ValueKind kind);

class Value;
struct Sequence;

struct Optional {
  std::shared_ptr<const Value> content;  // null when empty
};

// Two vectors of equal length.
struct Map {
  Tensor keys;
  Tensor values;
};

// Whatever flows along an edge of a graph. Copies are cheap.
class Value {
 public:
  Value() = default;
  Value(Tensor tensor) : content_(std::move(tensor)) {}
  Value(Sequence sequence);
  Value(Optional optional) : content_(std::move(optional)) {}
  Value(Map map);
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  ValueKind kind() const { return static_cast<ValueKind>(content_.index()); }
  bool present() const { return kind() != ValueKind::kAbsent; }

  // Each is an error where the value is of another kind.
  const Tensor& tensor() const;
  const Sequence& sequence() const;
  const Optional& optional() const;
  const Map& map() const;

  // A sequence to change. It is copied only if another value shares it.
  Sequence release_sequence() &&;

  // The type of the tensors inside; undefined where there are none.
  ElementType element_type() const;

 private:
  void expect(ValueKind wanted) const;

  std::variant<std::monostate, Tensor, std::shared_ptr<Sequence>, Optional, std::shared_ptr<const Map>> content_;
};

struct Sequence {
  ElementType element_type = ElementType::kUndefined;  // of its tensors, where known: an empty one has no other record
  std::deque<Value> items;                             // loops grow and shrink it at either end
};

// "float32[2, 3]", "sequence of 4".
void append_text(std::string& out, const Value& value);

struct Dimension {
  int64_t size = -1;  // negative where it is not fixed
  std::string name;
};

// What a model declares of a value. Any part may be unknown.
struct ValueType {
  ValueKind kind = ValueKind::kAbsent;
  ElementType element_type = ElementType::kUndefined;  // of a tensor, or of a map's keys
  std::optional<std::vector<Dimension>> shape;
  std::shared_ptr<const ValueType> inner;  // what a sequence, optional or map holds

  // Whether the value agrees with everything that is declared.
  bool admits(const Value& value) const;
};

void append_text(std::string& out, const ValueType& type);

struct ValueInfo {
  std::string name;
  ValueType type;
};

}  // namespace assay
