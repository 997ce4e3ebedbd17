#pragma once

#include "reference_ops/attention/layer.h"

// The errors of one query's scores on their way to probabilities, in a backend that stores the scaled operands, the
// scores and the probabilities in the operands' type, as Attention's function body does.
namespace assay {

// Some of a query's scores, and their errors.
struct RowErrors {
  RowErrors part(KeyRange range) const;
  // Outside `range`, sets the scores to zero and the errors to `error`.
  void fill_outside(KeyRange range, double error) const;

  QueryBlock query;
  KeyRange keys;
  std::span<double> scores, worst, typical;
};

// What the typical error of a query's result needs to know of its weights.
struct WeightSummary {
  double score_error;        // the root mean square of the scores' typical errors, under the weights
  double concentration = 1;  // the sum of the squared weights
  double count = 0;          // of the weights that are not zero
  double common = 0;         // the typical relative error that they all share
};

class ScoreErrors {
 public:
  ScoreErrors(const ErrorBudget& budget, const AttentionLayer& layer);

  // The variance that its roundings give a term of a score, as a share of the term's square.
  double term_variance() const;
  // Whether a product of vectors of these lengths may overflow, before it is scaled or after.
  bool overflows(double lengths) const { return !(lengths <= longest_product_); }
  // Whether the difference of two such scores may.
  bool is_too_large(double score) const;

  // `row.typical` comes as the variances of the unscaled products. `keys` and `key_errors` are lengths.
  void through_product(const RowErrors& row, double query, double query_error, const double* keys,
                       const double* key_errors) const;
  void through_cap(const RowErrors& row) const;
  // False if the query sees no key.
  bool through_mask(const RowErrors& row) const;
  WeightSummary through_softmax(const RowErrors& row) const;

  // Of the types that hold the scores and the probabilities.
  double coarsest_unit() const { return coarsest_; }
  double underflow() const { return underflow_; }

 private:
  WeightSummary summarize(const RowErrors& row, double sink_variance) const;

  const AttentionLayer& layer_;
  double unit_, sum_unit_, lean_, depth_;
  StorageError stored_, softmax_;
  double coarsest_, underflow_, longest_product_;
};

}  // namespace assay
