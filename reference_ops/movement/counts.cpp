#include "reference_ops/movement/counts.h"

#include <cmath>

#include "reference_ops/primitives/convert.h"

namespace assay {

Ints whole_numbers(const Tensor& tensor) {
  if (!is_floating(tensor.type())) return to_integers(tensor);
  Ints numbers;
  for (const double value : widen<double>(rounded(tensor))) {
    require(value == std::trunc(value) && std::abs(value) < 0x1p63, value, " is not a whole number of 64 bits");
    numbers.push_back(static_cast<int64_t>(value));
  }
  return numbers;
}

void check_sequence_lengths(const Ints& lengths, int64_t batch, int64_t steps) {
  require(std::ssize(lengths) == batch, lengths.size(), " lengths do not fit a batch of ", batch);
  for (const int64_t length : lengths) {
    require(length >= 0 && length <= steps, "a sequence length of ", length, " is outside [0, ", steps, "]");
  }
}

}  // namespace assay
