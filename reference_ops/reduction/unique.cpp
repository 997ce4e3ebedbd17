#include <algorithm>
#include <map>

#include "reference_ops/base/memory.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/reduction/sort_key.h"

namespace assay {
namespace {

// Strings order by their bytes, which for UTF-8 is by code point.
Tensor string_keys(const Tensor& x) {
  std::map<std::string_view, uint64_t> ranks;
  std::vector<const uint64_t*> rank_of;
  rank_of.reserve(x.size());
  for (const std::string& value : x.strings()) rank_of.push_back(&ranks[value]);
  uint64_t next = 0;
  for (auto& [value, rank] : ranks) rank = next++;
  Array<uint64_t> keys(x.shape());
  std::ranges::transform(rank_of, keys.begin(), [](const uint64_t* rank) { return *rank; });
  return keys;
}

// A key for each element, or two for a complex one: its real part, then its imaginary part.
Tensor keys_of(const Node& node, const Tensor& x) {
  if (x.type() == ElementType::kString) return string_keys(x);
  if (info(x.type()).kind == TypeKind::kComplex) {
    return keys_of(node, as_real_pairs(x).reshaped({2 * x.size()}));
  }
  Array<uint64_t> keys(with_arithmetic(x.type(), [&]<class T>() {
    return map<uint64_t, T>(Tensor(ElementType::kUint64, x.shape()), [](T value) { return sort_key(value); }, x);
  }));
  if (is_floating(x.type()) && std::ranges::find(keys, kNanKey) != keys.end()) {
    node.unspecified("all NaNs count as one value, which sorts last");
  }
  return keys;
}

// Sets of equal rows.
struct Groups {
  Ints first;   // row of each group
  Ints counts;  // of each group
  Ints of_row;
};

// Groups `count` rows of keys, in ascending order.
Groups group_rows(const Array<uint64_t>& keys, int64_t count) {
  check_memory(count, 8 * sizeof(int64_t));
  const int64_t width = count > 0 ? keys.size() / count : 0;
  // The first key lies beside the row's number, where the sort finds it without a detour.
  struct Row {
    uint64_t head;
    int64_t index;
  };
  const auto less = [&](const Row& a, const Row& b) {
    if (width <= 1 || a.head != b.head) return a.head < b.head;
    return std::ranges::lexicographical_compare(keys.span(a.index * width, width), keys.span(b.index * width, width));
  };
  std::vector<Row> rows(count);
  for (int64_t i = 0; i < count; ++i) rows[i] = {width > 0 ? keys[i * width] : 0, i};
  std::sort(rows.begin(), rows.end(), less);

  Groups groups = {{}, {}, Ints(count)};
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || less(rows[i - 1], rows[i])) {
      groups.first.push_back(rows[i].index);
      groups.counts.push_back(0);
    }
    groups.first.back() = std::min(groups.first.back(), rows[i].index);
    ++groups.counts.back();
    groups.of_row[rows[i].index] = std::ssize(groups.first) - 1;
  }
  return groups;
}

Groups in_order_of_occurrence(const Groups& sorted) {
  Groups groups;
  for (int64_t row = 0; row < std::ssize(sorted.of_row); ++row) {
    const int64_t group = sorted.of_row[row];
    const int64_t first = sorted.first[group];
    groups.of_row.push_back(first == row ? std::ssize(groups.first) : groups.of_row[first]);
    if (first != row) continue;
    groups.first.push_back(row);
    groups.counts.push_back(sorted.counts[group]);
  }
  return groups;
}

void unique(Node& node) {
  // Equality sets the output's length, so it is judged on the values that the model's type holds.
  Tensor x = rounded(node.input(0));
  if (!node.has("axis")) x = x.reshaped({x.size()});
  const int64_t axis = normalize_axis(node.integer_or("axis", 0), x.rank());
  Ints order = count_up(x.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);

  Groups groups = group_rows(Array<uint64_t>(keys_of(node, transpose(x, order))), x.dim(axis));
  if (!node.flag("sorted")) groups = in_order_of_occurrence(groups);
  node.output(0, take(x, axis, groups.first));
  node.output(1, make_vector(groups.first));
  node.output(2, make_vector(groups.of_row));
  node.output(3, make_vector(groups.counts));
}

const Family kUnique("ranking", [](Registry& registry) {
  registry.add("Unique", 11, unique);
  registry.declare({"Unique"}, {.selects = {0}, .step = true});
});

}  // namespace
}  // namespace assay
