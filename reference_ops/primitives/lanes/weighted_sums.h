#pragma once

#include "reference_ops/base/tensor.h"

namespace assay {

// A list of sums of weighted elements, worked out once and applied to many planes: interpolation of every kind.
// A sum has the bits of `s = -0.0; for (term : terms) s += term.weight * in[term.source]`; one without terms is +0.
class WeightedSums {
 public:
  struct Term {
    int64_t source;
    double weight;
  };

  // Adds `term` to a list, into a recent term of the same source if there is one. A term of weight zero is left out,
  // so that an infinite neighbour does not turn the sum into NaN.
  static void collect(std::vector<Term>& terms, Term term) {
    if (term.weight == 0) return;
    for (size_t back = 1; back <= 4 && back <= terms.size(); ++back) {
      if (terms[terms.size() - back].source == term.source)
        return void(terms[terms.size() - back].weight += term.weight);
    }
    terms.push_back(term);
  }

  void append(std::span<const Term> terms);
  // Makes the last sum run over one more axis, of `length` elements, which is then the innermost: each of its terms
  // is multiplied by each of `terms`.
  void extend_last(std::span<const Term> terms, int64_t length);
  void clear();

  int64_t size() const { return std::ssize(firsts_) - 1; }
  std::span<const Term> terms(int64_t sum) const {
    return {terms_.data() + firsts_[sum], terms_.data() + firsts_[sum + 1]};
  }

  // For each of `planes` planes of `in`, `plane_size` apart, writes `size()` values to `out`, one plane after another.
  void apply(const double* in, int64_t plane_size, int64_t planes, double* out) const;
  // Along one axis of a tensor, into `result`, whose axis has `size()` positions. Uses the spare threads.
  Tensor apply_along(Tensor result, const Tensor& input, int64_t axis) const;

 private:
  void resize_terms(int64_t count);
  template <int kPlanes>
  void apply_together(const double* in, int64_t plane_size, double* out) const;

  Ints firsts_ = {0};
  std::vector<Term> terms_;  // may be longer than what is in use
};

}  // namespace assay
