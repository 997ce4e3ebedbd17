#include "reference_ops/primitives/lanes/weighted_sums.h"

#include <algorithm>
#include <utility>

#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Planes that share each load of a term, and whose additions overlap.
constexpr int kTogether = 4;
constexpr int64_t kRowBlock = 1024;

template <class E>
void add_rows(std::span<const WeightedSums::Term> terms, const E* in, int64_t stride, std::span<double> out) {
  vectorized([=, count = std::ssize(out), to = out.data()] {
    std::fill_n(to, count, terms.empty() ? 0.0 : -0.0);
    for (const auto [source, weight] : terms) {
      const E* __restrict row = in + source * stride;
      for (int64_t i = 0; i < count; ++i) to[i] += weight * row[i];
    }
  });
}

}  // namespace

void WeightedSums::resize_terms(int64_t count) {
  if (count > std::ssize(terms_)) {
    check_memory(count, 2 * sizeof(Term));
    terms_.resize(2 * count);
  }
  firsts_.back() = count;
}

void WeightedSums::append(std::span<const Term> terms) {
  const int64_t first = firsts_.back();
  firsts_.push_back(first);
  resize_terms(first + std::ssize(terms));
  for (size_t i = 0; i < terms.size(); ++i) terms_[first + i] = terms[i];
}

void WeightedSums::extend_last(std::span<const Term> terms, int64_t length) {
  const int64_t first = firsts_[size() - 1];
  const int64_t known = firsts_.back() - first;
  const int64_t count = std::ssize(terms);
  resize_terms(first + known * count);
  // Backwards, so that each term is read before its place is taken.
  for (int64_t i = known; i-- > 0;) {
    const Term outer = terms_[first + i];
    for (int64_t j = 0; j < count; ++j) {
      terms_[first + i * count + j] = {outer.source * length + terms[j].source, outer.weight * terms[j].weight};
    }
  }
}

void WeightedSums::clear() { firsts_.resize(1); }

template <int kPlanes>
void WeightedSums::apply_together(const double* in, int64_t plane_size, double* out) const {
  const int64_t count = size();
  for (int64_t p = 0; p < count; ++p) {
    double totals[kPlanes];
    std::fill_n(totals, kPlanes, terms(p).empty() ? 0.0 : -0.0);
    for (const auto [source, weight] : terms(p)) {
#pragma GCC unroll 4
      for (int k = 0; k < kPlanes; ++k) totals[k] += weight * in[k * plane_size + source];
    }
#pragma GCC unroll 4
    for (int k = 0; k < kPlanes; ++k) out[k * count + p] = totals[k];
  }
}

void WeightedSums::apply(const double* in, int64_t plane_size, int64_t planes, double* out) const {
  int64_t k = 0;
  for (; k + kTogether <= planes; k += kTogether)
    apply_together<kTogether>(in + k * plane_size, plane_size, out + k * size());
  for (; k < planes; ++k) apply_together<1>(in + k * plane_size, plane_size, out + k * size());
}

Tensor WeightedSums::apply_along(Tensor result, const Tensor& input, int64_t axis) const {
  if (result.size() == 0) return result;
  const Lanes lanes(input.shape(), axis);
  const int64_t terms_per_sum = 1 + firsts_.back() / size();
  if (lanes.inner == 1) {
    parallel_for(lanes.outer, lanes.length + size() * terms_per_sum, [&](int64_t begin, int64_t end) {
      const Array<double> in(Shape{kTogether, lanes.length});
      const Array<double> out(Shape{kTogether, size()});
      for (int64_t lane = begin; lane < end; lane += kTogether) {
        const int64_t count = std::min<int64_t>(kTogether, end - lane);
        read(input, lane * lanes.length, in.span(0, count * lanes.length));
        apply(in.data(), lanes.length, count, out.data());
        write(out.span(0, count * size()), result, lane * size());
      }
    });
    return result;
  }

  // The commonest storage is read as it is, so that rows that no sum uses are never touched.
  const bool is_float32 = input.storage() == ElementType::kFloat32;
  const Tensor in = is_float32 ? input : stored_as(input, ElementType::kFloat64);
  parallel_for(lanes.outer * size(), lanes.inner * terms_per_sum, [&](int64_t begin, int64_t end) {
    // Short rows are rounded several at a time.
    double block[2 * kRowBlock];
    int64_t held = 0;
    int64_t written = begin * lanes.inner;
    for (int64_t row = begin; row < end; ++row) {
      const std::byte* slab = in.bytes(row / size() * lanes.length * lanes.inner);
      for (int64_t i = 0; i < lanes.inner; i += kRowBlock) {
        const int64_t count = std::min(kRowBlock, lanes.inner - i);
        const auto add = [&](const auto* rows) {
          add_rows(terms(row % size()), rows + i, lanes.inner, std::span(block + held, count));
        };
        is_float32 ? add(reinterpret_cast<const float*>(slab)) : add(reinterpret_cast<const double*>(slab));
        held += count;
        if (held < kRowBlock && row + 1 < end) continue;
        write(std::span(block, held), result, written);
        written += std::exchange(held, 0);
      }
    }
  });
  return result;
}

}  // namespace assay
