#pragma once

#include <unordered_map>

#include "reference_ops/base/tensor.h"

namespace assay {

// Finds strings, integers or reals in a vector of keys. Any NaN matches any other, and the last of equal keys wins.
class KeyIndex {
 public:
  static constexpr int64_t kAbsent = -1;
  enum class Zeros { kEqual, kSigned };

  explicit KeyIndex(Tensor keys, Zeros zeros = Zeros::kEqual);

  const Tensor& keys() const { return keys_; }
  bool has_repeats() const { return std::ssize(strings_) + std::ssize(numbers_) < keys_.size(); }

  // The position of each element among the keys, in the shape of `x`.
  Array<int64_t> find(const Tensor& x) const;

 private:
  Array<const uint64_t> codes_of(const Tensor& numbers) const;

  Tensor keys_;
  Zeros zeros_;
  std::unordered_map<std::string_view, int64_t> strings_;
  std::unordered_map<uint64_t, int64_t> numbers_;
};

}  // namespace assay
