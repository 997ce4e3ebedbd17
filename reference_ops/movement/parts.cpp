#include "reference_ops/movement/parts.h"

#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// What a part costs beyond its elements: an empty tensor may still have very many.
constexpr int64_t kBytesPerPart = 512;

}  // namespace

Ints chunk_lengths(int64_t size, int64_t chunk) {
  require(chunk > 0, "the length of a chunk is ", chunk, ", but must be positive");
  check_memory(size / chunk, kBytesPerPart);
  Ints lengths(size / chunk, chunk);
  if (size % chunk != 0) lengths.push_back(size % chunk);
  return lengths;
}

std::vector<Tensor> split_axis(const Tensor& tensor, int64_t axis, const Ints& lengths) {
  int64_t total = 0;
  for (const int64_t length : lengths) {
    require(length >= 0, "a part has the negative length ", length);
    total = checked_add(total, length);
  }
  require(total == tensor.dim(axis), "the parts add up to ", total, ", but axis ", axis, " of shape ", tensor.shape(),
          " has ", tensor.dim(axis));
  check_memory(std::ssize(lengths), kBytesPerPart);
  std::vector<Tensor> parts;
  parts.reserve(lengths.size());
  int64_t start = 0;
  for (const int64_t length : lengths) {
    parts.push_back(slice_axis(tensor, axis, start, length));
    start += length;
  }
  return parts;
}

Tensor item_of(const Tensor& tensor, int64_t i) {
  return tensor.part(i * (tensor.size() / tensor.dim(0)), Shape(tensor.shape().begin() + 1, tensor.shape().end()));
}

}  // namespace assay
