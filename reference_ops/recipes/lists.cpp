#include "reference_ops/recipes/lists.h"

#include <algorithm>

#include "reference_ops/primitives/convert.h"

namespace assay {

std::vector<double> random_reals(Draft& draft, int64_t count, double low, double high) {
  const Array<const double> values = widen<double>(draft.ordinary(ElementType::kFloat32, {count}, low, high));
  return {values.begin(), values.end()};
}

Ints random_parts(Draft& draft, int64_t size, int64_t count) {
  Ints lengths(count);
  for (int64_t i = 0; i < size; ++i) ++lengths[draft.between(0, count - 1)];
  return lengths;
}

Tensor distinct_values(Draft& draft, ElementType type, int64_t count) {
  const std::vector<std::string> words = {"a", "B", "cat", "two words", "\u00e9t\u00e9"};
  Ints picks = count_up(count + 2);
  for (int64_t i = count + 1; i > 0; --i) std::swap(picks[i], picks[draft.between(0, i)]);
  picks.resize(count);
  if (type != ElementType::kString) {
    for (int64_t& pick : picks) pick -= 2;
    return converted(make_vector(picks), type);
  }
  Tensor strings(type, {count});
  std::ranges::transform(picks, strings.mutable_strings().begin(),
                         [&](int64_t pick) { return pick < std::ssize(words) ? words[pick] : text("w", pick); });
  return strings;
}

void set_list(Draft& draft, const std::string& prefix, const Tensor& vector, const std::string& integers) {
  if (vector.type() == ElementType::kString) {
    draft.set(prefix + "strings", std::vector(vector.strings().begin(), vector.strings().end()));
  } else if (is_floating(vector.type())) {
    const Array<const double> reals = widen<double>(vector);
    draft.set(prefix + "floats", std::vector(reals.begin(), reals.end()));
  } else {
    draft.set(prefix + integers, to_integers(vector));
  }
}

}  // namespace assay
