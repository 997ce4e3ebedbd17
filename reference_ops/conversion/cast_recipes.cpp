#include "reference_ops/recipes/draft.h"

#include <algorithm>
#include <cctype>

#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

Tensor numerals(Draft& draft, const Shape& shape, ElementType to) {
  Tensor strings(ElementType::kString, shape);
  for (std::string& numeral : strings.mutable_strings()) {
    numeral = text(draft.between(to == ElementType::kFloat8E8M0 ? 1 : 0,
                                 is_integer(to) ? std::min<uint64_t>(largest_integer(to), 99) : 99));
    if (!is_floating(to)) continue;
    numeral += draft.pick({".5", "", ".125", "e-1", "E1"});
    if (draft.is(Flavour::kSpecial) && draft.vary()) numeral = draft.pick({"NaN", "INF", "+inf", "-INF", "-0"});
  }
  return strings;
}

// Values that the target can hold, but for the special ones.
void fill_for_cast(Draft& draft, ElementType to) {
  const Shape shape = draft.shape();
  if (draft.type(0) == ElementType::kString) return draft.input(0, numerals(draft, shape, to));
  const double reach = draft.pick({4.0, 100.0, 1000.0});
  const bool limited = is_integer(to) && is_floating(draft.type(0));
  const double low = to == ElementType::kFloat8E8M0 ? 0 : limited ? static_cast<double>(lowest_integer(to)) : -reach;
  const double high = limited ? static_cast<double>(largest_integer(to)) : reach;
  draft.fill(0, shape, std::max(low, -reach), std::min(high, reach));
  if (is_floating(to) && info(to).bits == 8 && draft.vary()) draft.set("saturate", 0);
  if (to == ElementType::kFloat8E8M0) draft.set("round_mode", draft.pick({"up", "down", "nearest"}));
}

void cast(Draft& draft) {
  ElementType to = draft.output_type();
  if (draft.is(Flavour::kPlain)) {
    to = draft.type(0) == ElementType::kFloat32 ? ElementType::kFloat16 : ElementType::kFloat32;
  }
  fill_for_cast(draft, to);
  std::string name(info(to).onnx_name);
  for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
  draft.set("to", draft.version() < 6 ? Attribute(name) : static_cast<int64_t>(to));
}

void cast_like(Draft& draft) {
  fill_for_cast(draft, draft.type(1));
  draft.fill(1, {draft.size()});
}

void bit_cast(Draft& draft) {
  std::vector<ElementType> alike;
  for (int number = 1; number < kElementTypeCount; ++number) {
    const auto type = static_cast<ElementType>(number);
    // Few bytes are the pattern of a bool.
    const bool fits = type != ElementType::kString && (type != ElementType::kBool || type == draft.type(0));
    if (fits && info(type).bits == info(draft.type(0)).bits) alike.push_back(type);
  }
  draft.fill(0, draft.shape());
  draft.set("to", static_cast<int>(alike[draft.between(0, std::ssize(alike) - 1)]));
}

const Recipes kConversion([](Recipes& recipes) {
  recipes.add({"Cast"}, cast);
  recipes.add({"CastLike"}, cast_like);
  recipes.add({"BitCast"}, bit_cast);
});

}  // namespace
}  // namespace assay
