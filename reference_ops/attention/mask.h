#pragma once

#include "reference_ops/attention/dot_product.h"

namespace assay {

// All that keeps queries from keys: the padding of a cache, causality, a window, and masks that are added.
class AttentionMask {
 public:
  // Where one batch entry's queries stand among its keys.
  struct Placement {
    int64_t real_keys;         // the rest are padding
    int64_t first_query = 0;   // the key at the first query's own position
    int64_t first_column = 0;  // the first key's column in the added masks
  };

  // It starts by hiding nothing.
  explicit AttentionMask(const Shape& score_shape) : shape_(score_shape), placements_{{score_shape[3]}} {}

  // One placement for each batch entry, or one for all.
  void place(std::vector<Placement> placements) { placements_ = std::move(placements); }
  // How far a query sees from its own position; negative where there is no bound.
  void limit(int64_t behind, int64_t ahead) { std::tie(behind_, ahead_) = std::pair(behind, ahead); }
  // A bool mask or a bias that broadcasts to the scores with this many columns. Keys beyond them are masked.
  void add(const Tensor& mask, int64_t columns);

  KeyRange real_keys(int64_t entry) const { return {0, placement(entry).real_keys}; }
  // Those of them that causality and the window leave to at least one query of a block.
  KeyRange visible_keys(const QueryBlock& block) const;
  bool is_banded() const { return behind_ >= 0 || ahead_ >= 0; }

  // Adds the bias to the scores that one query gives the keys of `range`. False if it is minus infinity throughout.
  bool apply(const QueryBlock& query, KeyRange range, std::span<double> scores) const;

 private:
  struct Added {
    // Its terms for one query, from `column` on.
    void read_terms(const QueryBlock& query, int64_t column, std::span<double> terms) const;

    Tensor mask;
    Ints strides;
    int64_t columns;
  };

  const Placement& placement(int64_t entry) const { return placements_[placements_.size() == 1 ? 0 : entry]; }

  Shape shape_;
  std::vector<Placement> placements_;
  int64_t behind_ = -1, ahead_ = -1;
  std::vector<Added> added_;
};

}  // namespace assay
