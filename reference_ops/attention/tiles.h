#pragma once

#include "reference_ops/attention/mask.h"

// How attention is cut up for speed: the scores exist only a tile at a time, and tiles run on several threads at once.
namespace assay {

struct Tile {
  QueryBlock queries;
  KeyRange scored;  // the keys that get a score
  KeyRange used;    // those of them that may get a weight
};

// Unless `all_scores` is set, keys that no query of a tile can see may be left out.
void for_each_tile(const DotProductAttention& products, const AttentionMask& mask, bool all_scores,
                   FunctionRef<void(const Tile&)> visit);

// The scaled products of one query with a range of keys.
struct ScoreRow {
  QueryBlock query;
  KeyRange keys;
  std::span<double> scores;
  std::span<double> used;  // a part of `scores`, outside which all weights are zero
};

// Writes the weighted sums of the values to `y`. `weigh` replaces a row's used scores with their weights, or returns
// false for a query whose result is zero.
void mix_values(const DotProductAttention& products, const AttentionMask& mask, bool all_scores,
                FunctionRef<bool(const ScoreRow&)> weigh, Heads& y);

}  // namespace assay
