#include "reference_ops/attention/mask.h"

#include <algorithm>
#include <array>
#include <limits>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"

namespace assay {
namespace {

constexpr double kMasked = -std::numeric_limits<double>::infinity();

int64_t window_size(const Node& node, std::string_view name) {
  const int64_t size = node.integer_or(name, -1);
  require(size >= -1, "attribute '", name, "' is ", size, ", but must be at least -1");
  return size;
}

}  // namespace

AttentionMask::AttentionMask(const Node& node, const Shape& score_shape)
    : query_count_(score_shape[2]),
      key_count_(score_shape[3]),
      past_length_(key_count_ - node.input(1).dim(-2)),
      behind_(window_size(node, "left_window_size")),
      ahead_(window_size(node, "right_window_size")),
      given_length_(key_count_) {
  if (node.flag("is_causal")) ahead_ = 0;
  if (node.has_input(kMaskInput)) read_given_mask(node, score_shape);
  if (!node.has_input(kRealLengthsInput)) return;
  require(!node.has_input(kPastKeyInput), "input 'nonpad_kv_seqlen' cannot be used with 'past_key'");
  real_lengths_ = node.input_integers(kRealLengthsInput);
  require(std::ssize(real_lengths_) == score_shape[0], "input 'nonpad_kv_seqlen' has ", real_lengths_.size(),
          " entries for a batch of ", score_shape[0]);
  for (const int64_t length : real_lengths_) {
    require(length >= 0 && length <= key_count_, "'nonpad_kv_seqlen' holds ", length, ", but there are ", key_count_,
            " keys");
  }
}

void AttentionMask::read_given_mask(const Node& node, const Shape& score_shape) {
  const Tensor& mask = given_.emplace(node.input(kMaskInput));
  if (is_integer(mask.type())) node.unspecified("an integer mask is added to the scores, as a floating one is");
  const bool may_be_short = node.version() >= 24;
  if (mask.rank() > 0 && mask.dim(-1) < key_count_ && (may_be_short || mask.dim(-1) != 1)) {
    given_length_ = mask.dim(-1);
    if (!may_be_short) node.deviation("the mask is shorter than the keys, which this version does not allow");
    if (given_length_ == 1) node.unspecified("a mask whose last dimension is 1 is padded, not broadcast");
  }
  given_strides_ = broadcast_strides(mask.shape(), {score_shape[0], score_shape[1], query_count_, given_length_});
}

KeyRange AttentionMask::visible_keys(const QueryBlock& block) const {
  const int64_t count = real_keys(block.entry).last;
  // The queries are the last of the real keys of an external cache, and follow those of an internal one.
  const int64_t first_position = block.first + (real_lengths_.empty() ? past_length_ : count - query_count_);
  const int64_t end_position = first_position + block.rows;
  const int64_t last =
      ahead_ < 0 || ahead_ >= count - end_position ? count : std::max<int64_t>(end_position + ahead_, 0);
  return {behind_ < 0 || behind_ >= first_position ? 0 : std::min(first_position - behind_, last), last};
}

bool AttentionMask::apply(const QueryBlock& query, KeyRange range, std::span<double> scores) const {
  const KeyRange visible = visible_keys(query);
  const int64_t last = std::clamp(std::min(visible.last, given_length_), range.first, range.last);
  const int64_t first = std::clamp(visible.first, range.first, last);
  for (double& score : scores.first(first - range.first)) score += kMasked;
  for (double& score : scores.subspan(last - range.first)) score += kMasked;
  if (!given_) return first < last;

  constexpr int64_t kBlock = 512;
  std::array<double, kBlock> given;
  const int64_t row =
      query.entry * given_strides_[0] + query.head * given_strides_[1] + query.first * given_strides_[2];
  int64_t open = 0;
  for (int64_t key = first; key < last; key += kBlock) {
    const std::span bias = std::span(given).first(std::min(kBlock, last - key));
    if (given_strides_[3] == 0) {
      std::ranges::fill(bias, element<double>(*given_, row));
    } else {
      read(*given_, row + key, bias);
    }
    open += vectorized([bias, out = &scores[key - range.first], boolean = given_->type() == ElementType::kBool] {
      int64_t count = 0;
      for (size_t i = 0; i < bias.size(); ++i) {
        const double term = !boolean ? bias[i] : bias[i] == 0 ? kMasked : 0;
        out[i] += term;
        count += term == kMasked ? 0 : 1;
      }
      return count;
    });
  }
  return open > 0;
}

}  // namespace assay
