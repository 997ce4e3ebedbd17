#include <algorithm>
#include <unordered_set>

#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/text/unicode.h"

namespace assay {
namespace {

// The bytes of text in `x` once it is broadcast to `count` elements.
int64_t broadcast_bytes(const Tensor& x, int64_t count) {
  int64_t bytes = 0;
  for (const std::string& element : x.strings()) bytes += std::ssize(element);
  return count == 0 ? 0 : checked_multiply(bytes, count / x.size());
}

void string_concat(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor& y = node.input(1);
  Tensor z(ElementType::kString, broadcast_shapes(x.shape(), y.shape()));
  check_memory(checked_add(broadcast_bytes(x, z.size()), broadcast_bytes(y, z.size())), 2);
  for (const Tensor* part : {&x, &y}) {
    const Tensor spread = broadcast_to(*part, z.shape());
    std::string* out = z.mutable_strings().data();
    for (const std::string& element : spread.strings()) *out++ += element;
  }
  node.output(z);
}

void string_normalizer(Node& node) {
  enum class Action { kNone, kLower, kUpper };
  const auto action = node.choice<Action>("case_change_action", {"NONE", "LOWER", "UPPER"});
  const Tensor& x = node.input(0);
  require(x.rank() == 1 || (x.rank() == 2 && x.dim(0) == 1), "the input must be of shape [C] or [1, C], not ",
          x.shape());
  CaseMapper mapper(node.string_or("locale", ""));
  auto key = [sensitive = node.flag("is_case_sensitive"), folder = mapper](const std::string& word) mutable {
    return sensitive ? word : folder.fold(word);
  };
  const auto& stop_words = node.prepared([&] {
    std::unordered_set<std::string> keys;
    if (!node.has("stopwords")) return keys;
    for (const std::string& word : node.strings("stopwords")) keys.insert(key(word));
    return keys;
  });

  std::vector<std::string> kept;
  for (const std::string& word : x.strings()) {
    if (!stop_words.empty() && stop_words.contains(key(word))) continue;
    kept.push_back(action == Action::kNone ? word : action == Action::kLower ? mapper.lower(word) : mapper.upper(word));
  }
  if (mapper.met_special_casing())
    node.unspecified(
        "Unicode's simple case mapping is used, which maps each character to one character and ignores context");
  Shape shape = x.shape();
  shape.back() = std::max<int64_t>(1, std::ssize(kept));
  Tensor y(ElementType::kString, shape);
  std::ranges::move(kept, y.mutable_strings().begin());
  node.output(y);
}

using Pieces = std::vector<std::string_view>;

// A negative number of `splits` sets no limit.
void split_at(std::string_view delimiter, std::string_view rest, int64_t splits, Pieces& pieces) {
  for (int64_t done = 0; done != splits; ++done) {
    const size_t end = rest.find(delimiter);
    if (end == std::string_view::npos) break;
    pieces.push_back(rest.substr(0, end));
    rest.remove_prefix(end + delimiter.size());
  }
  pieces.push_back(rest);
}

void split_at_white_space(std::string_view whole, int64_t splits, Pieces& pieces) {
  std::string_view rest = whole;
  int64_t started = 0;
  size_t start = 0;
  for (bool after_space = true; !rest.empty();) {
    const size_t position = whole.size() - rest.size();
    const bool space = is_white_space(pop_character(rest));
    if (!space && after_space && (splits < 0 || started++ <= splits)) {
      start = position;
      pieces.emplace_back();
    }
    if (!space) pieces.back() = whole.substr(start, whole.size() - rest.size() - start);
    after_space = space;
  }
}

void string_split(Node& node) {
  const Tensor& x = node.input(0);
  const std::string delimiter = node.string_or("delimiter", "");
  const int64_t splits = node.integer_or("maxsplit", -1);
  Pieces pieces;
  Ints counts;
  const bool skips_empty = !delimiter.empty() && std::ranges::any_of(x.strings(), &std::string::empty) &&
                           node.reading(2, "an empty string splits into one empty substring") == 1;
  for (const std::string& element : x.strings()) {
    const int64_t before = std::ssize(pieces);
    if (!skips_empty || !element.empty())
      delimiter.empty() ? split_at_white_space(element, splits, pieces) : split_at(delimiter, element, splits, pieces);
    counts.push_back(std::ssize(pieces) - before);
  }

  const int64_t width = counts.empty() ? 0 : std::ranges::max(counts);
  Tensor y(ElementType::kString, joined(x.shape(), {width}));
  for (int64_t i = 0, first = 0; i < x.size(); first += counts[i++])
    std::copy_n(pieces.begin() + first, counts[i], y.mutable_strings().begin() + i * width);
  node.output(0, y);
  node.output(1, make_tensor(ElementType::kInt64, x.shape(), counts));
}

const Family kStrings("strings", [](Registry& registry) {
  registry.add("StringConcat", 20, string_concat);
  registry.add("StringNormalizer", 10, string_normalizer);
  registry.add("StringSplit", 20, string_split);
  registry.declare({"StringConcat"}, {.elementwise = true});
});

}  // namespace
}  // namespace assay
