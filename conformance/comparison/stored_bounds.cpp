#include "conformance/comparison/stored_bounds.h"

#include <algorithm>

#include "reference_ops/bounds/parts.h"
#include "reference_ops/primitives/any_element.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

using enum ElementType;
using Kind = Allowance::Kind;

// The sequence opens with the counts of readings, outputs and overflows, and then the texts: two for each overflow, and
// the choices. Each output of each reading then has these numbers, its centre, and two arrays if it is bounded.
enum Field { kType, kKind, kUnderflow, kSignedZeros, kShapeMayDiffer, kFieldCount };

class Items {
 public:
  explicit Items(const Value& packed) : items_(packed.sequence().items) {}

  const Tensor& next() {
    require(next_ < items_.size(), "it is cut short");
    return items_[next_++].tensor();
  }

  Array<double> reals(const Shape& shape) {
    const Tensor& tensor = next();
    require(tensor.type() == kFloat64 && tensor.shape() == shape, "item ", next_ - 1, " has the wrong type or shape");
    // No error exceeds a bound that is NaN.
    require(!any_element(tensor, [](double x) { return !(x >= 0); }), "item ", next_ - 1, " is negative or NaN");
    return Array<double>(tensor);
  }

 private:
  const std::deque<Value>& items_;
  size_t next_ = 0;
};

BoundedOutput unpack_output(Items& items) {
  const Array<double> fields = items.reals({kFieldCount});
  const ElementType type = element_type_from_number(static_cast<int64_t>(std::min(fields[kType], 0x1p31)));
  const Tensor& centre = items.next();
  require(centre.type() == (is_floating(type) ? kFloat64 : type), "a centre has the wrong type");
  BoundedOutput bound{centre.declared_as(type), {}, fields[kUnderflow], fields[kSignedZeros] != 0};
  bound.allowance.shape_may_differ = fields[kShapeMayDiffer] != 0;
  if (fields[kKind] == static_cast<int>(Kind::kAnything)) bound.allowance.kind = Kind::kAnything;
  if (fields[kKind] != static_cast<int>(Kind::kBounded)) return bound;
  bound.allowance.kind = Kind::kBounded;
  bound.allowance.worst = items.reals(as_reals(centre).shape());
  bound.allowance.typical = items.reals(as_reals(centre).shape());
  bound.allowance.sampled = true;
  return bound;
}

}  // namespace

std::optional<Value> pack_bounds(const ModelBounds& bounds) {
  if (bounds.derived) return std::nullopt;
  std::vector<std::string> texts;
  for (const Note& note : bounds.overflows) texts.insert(texts.end(), {note.node, note.message});
  texts.insert(texts.end(), bounds.choices.begin(), bounds.choices.end());
  Tensor strings(kString, {std::ssize(texts)});
  std::ranges::move(texts, strings.mutable_strings().begin());
  Sequence packed;
  packed.items = {
      make_vector({std::ssize(bounds.readings), std::ssize(bounds.outputs()), std::ssize(bounds.overflows)}), strings};
  for (const Reading& reading : bounds.readings) {
    if (!reading.checks.empty()) return std::nullopt;
    for (const BoundedOutput& bound : reading.outputs) {
      if (bound.exact.kind() != ValueKind::kTensor) return std::nullopt;
      const Tensor& centre = bound.exact.tensor();
      const Allowance& allowance = bound.allowance;
      const std::vector<double> fields = {1.0 * static_cast<int>(centre.type()), 1.0 * static_cast<int>(allowance.kind),
                                          bound.underflow, bound.signed_zeros ? 1.0 : 0.0,
                                          allowance.shape_may_differ ? 1.0 : 0.0};
      packed.items.emplace_back(make_tensor(kFloat64, {kFieldCount}, fields));
      packed.items.emplace_back(is_floating(centre.type()) ? converted(centre, kFloat64) : centre);
      if (allowance.kind == Kind::kBounded)
        packed.items.insert(packed.items.end(), {allowance.worst, *allowance.typical});
    }
  }
  return packed;
}

ModelBounds unpack_bounds(const Value& packed) {
  Items items(packed);
  const Ints counts = to_integers(items.next());
  const std::span<const std::string> texts = items.next().strings();
  const auto is_sane = [&](int64_t count) {
    return count >= 0 && count <= std::ssize(packed.sequence().items) + std::ssize(texts);
  };
  require(
      counts.size() == 3 && std::ranges::all_of(counts, is_sane) && counts[0] > 0 && 2 * counts[2] <= std::ssize(texts),
      "its counts are wrong");
  ModelBounds bounds;
  for (int64_t i = 0; i < counts[2]; ++i)
    bounds.overflows.push_back({NoteKind::kUnspecified, texts[2 * i], texts[2 * i + 1]});
  bounds.choices.assign(texts.begin() + 2 * counts[2], texts.end());
  bounds.readings.resize(counts[0]);
  for (Reading& reading : bounds.readings) {
    for (int64_t i = 0; i < counts[1]; ++i) reading.outputs.push_back(unpack_output(items));
  }
  return bounds;
}

}  // namespace assay
