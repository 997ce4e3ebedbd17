#include "reference_ops/attention/tiles.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kTileRows = 128;

bool is_finite(const Tensor& tensor) {
  if (tensor.size() == 0) return true;
  const Lanes rows(tensor.shape(), tensor.rank() - 1);
  const Array<double> totals(map_lanes<double, double>(
      Tensor(ElementType::kFloat64, {rows.count()}), tensor, rows,
      [](int64_t, std::span<const double> row, std::span<double> total) { total[0] = sum(row); }));
  return std::isfinite(sum(totals.span()));
}

}  // namespace

void for_each_tile(const DotProductAttention& products, const AttentionMask& mask, bool all_scores,
                   FunctionRef<void(const Tile&)> visit) {
  const Heads &queries = products.queries, &keys = products.keys;
  const bool has_results = element_count(Shape{queries.batch, queries.heads, queries.length,
                                               all_scores && keys.length > 0 ? 1 : products.values.size}) > 0;
  if (!has_results) return;
  // Hidden keys must stay in if masking would turn an infinity among them into NaN.
  const bool skips = mask.is_banded() && queries.length > kTileRows && is_finite(queries.tensor) &&
                     is_finite(keys.tensor) && is_finite(products.values.tensor);
  const int64_t per_head = ceil_divide(queries.length, kTileRows);
  const double cost = 1.0 * std::min(queries.length, kTileRows) * keys.length * (4 + queries.size / 8.0) +
                      1.0 * keys.length * queries.size;
  const auto visit_range = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i % per_head * kTileRows;
      const QueryBlock block{i / per_head / queries.heads, i / per_head % queries.heads, first,
                             std::min(kTileRows, queries.length - first)};
      const KeyRange used = skips ? mask.visible_keys(block) : mask.real_keys(block.entry);
      visit({block, all_scores ? KeyRange{0, keys.length} : used, used});
    }
  };
  parallel_for(queries.batch * queries.heads * per_head, static_cast<int64_t>(std::min(cost, 1e9)), visit_range);
}

void mix_values(const DotProductAttention& products, const AttentionMask& mask, bool all_scores,
                FunctionRef<bool(const ScoreRow&)> weigh, Heads& y) {
  for_each_tile(products, mask, all_scores, [&](const Tile& tile) {
    const QueryBlock& block = tile.queries;
    const int64_t width = tile.scored.size(), unused = tile.used.first - tile.scored.first;
    Array<double> scores(Tensor(ElementType::kFloat64, {block.rows, width}));
    products.score(block, tile.scored, scores, 0);
    Ints blind_queries;
    for (int64_t i = 0; i < block.rows; ++i) {
      const std::span row = scores.span(i * width, width);
      if (!weigh({block.row(i), tile.scored, row, row.subspan(unused, tile.used.size())})) {
        blind_queries.push_back(block.first + i);
      }
    }
    products.mix(block, tile.used, {&scores, unused, width, 1}, y);
    // Weights of zero are not enough where a value is infinite.
    for (const int64_t query : blind_queries) {
      write(Array<double>(Shape{y.size}).span(), y.tensor, y.offset(block.entry, block.head, query));
    }
  });
}

}  // namespace assay
