#include "reference_ops/attention/mask.h"

#include <algorithm>
#include <array>
#include <limits>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

}  // namespace

void AttentionMask::add(const Tensor& mask, int64_t columns) {
  added_.push_back({mask, broadcast_strides(mask.shape(), {shape_[0], shape_[1], shape_[2], columns}), columns});
}

KeyRange AttentionMask::visible_keys(const QueryBlock& block) const {
  const int64_t count = placement(block.entry).real_keys;
  const int64_t first_position = block.first + placement(block.entry).first_query;
  const int64_t end_position = first_position + block.rows;
  const int64_t last =
      ahead_ < 0 || ahead_ >= count - end_position ? count : std::max<int64_t>(end_position + ahead_, 0);
  return {behind_ < 0 || behind_ >= first_position ? 0 : std::min(first_position - behind_, last), last};
}

void AttentionMask::Added::read_terms(const QueryBlock& query, int64_t column, std::span<double> terms) const {
  const int64_t row = query.entry * strides[0] + query.head * strides[1] + query.first * strides[2];
  if (strides[3] == 0) {
    std::ranges::fill(terms, element<double>(mask, row));
  } else {
    read(mask, row + column, terms);
  }
  if (mask.type() != ElementType::kBool) return;
  vectorized([terms] {
    for (double& term : terms) term = term == 0 ? kMasked : 0;
  });
}

bool AttentionMask::apply(const QueryBlock& query, KeyRange range, std::span<double> scores) const {
  const int64_t first_column = placement(query.entry).first_column;
  KeyRange visible = visible_keys(query);
  for (const Added& added : added_) visible.last = std::min(visible.last, added.columns - first_column);
  const int64_t last = std::clamp(visible.last, range.first, range.last);
  const int64_t first = std::clamp(visible.first, range.first, last);
  for (double& score : scores.first(first - range.first)) score += kMasked;
  for (double& score : scores.subspan(last - range.first)) score += kMasked;
  if (added_.empty()) return first < last;

  constexpr int64_t kBlock = 512;
  std::array<double, kBlock> total, other;
  int64_t open = 0;
  for (int64_t key = first; key < last; key += kBlock) {
    const std::span bias = std::span(total).first(std::min(kBlock, last - key));
    added_[0].read_terms(query, first_column + key, bias);
    for (const Added& added : std::span(added_).subspan(1)) {
      added.read_terms(query, first_column + key, std::span(other).first(bias.size()));
      for (size_t i = 0; i < bias.size(); ++i) bias[i] += other[i];
    }
    open += vectorized([bias, out = &scores[key - range.first]] {
      int64_t count = 0;
      for (size_t i = 0; i < bias.size(); ++i) {
        out[i] += bias[i];
        count += bias[i] == kMasked ? 0 : 1;
      }
      return count;
    });
  }
  return open > 0;
}

}  // namespace assay
