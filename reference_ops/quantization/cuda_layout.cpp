#include "reference_ops/quantization/cuda_layout.h"

#include "reference_ops/primitives/matrices/packed_weights.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {

Tensor from_cuda_layout(const Tensor& codes, int64_t lines, int64_t length, int bits, CudaLayout layout) {
  require(bits == 4 || bits == 8, "prepacked weights have 4 or 8 bits, not ", bits);
  // SM80 interleaves a few lines, a tile at a time. Both shuffle the codes of a line in groups of 128 bits.
  const int64_t per_word = 32 / bits, group = 4 * per_word;
  const int64_t together = layout == CudaLayout::kSm80 ? 16 / bits : 1, tile = layout == CudaLayout::kSm80 ? 64 : group;
  require(lines % together == 0 && length % tile == 0, "prepacked weights need N to be a multiple of ", together,
          " and K of ", tile);
  Tensor plain = Tensor::zeros(ElementType::kUint8, codes.shape());
  parallel_for(lines, 4 * length, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin; line < end; ++line) {
      for (int64_t k = 0; k < length; ++k) {
        // Pairs of codes are dealt to the four words of a group in turn, and a word holds its even codes first.
        const int64_t pair = k % group / 2;
        const int64_t shuffled = k - k % group + pair % 4 * per_word + k % 2 * (per_word / 2) + pair / 4;
        const int64_t source =
            (line - line % together) * length + (shuffled / tile * together + line % together) * tile + shuffled % tile;
        const int64_t bit = (line * length + k) * bits;
        *plain.mutable_bytes(bit / 8) |= static_cast<std::byte>(packed_code(codes.bytes(), source, bits) << bit % 8);
      }
    }
  });
  return plain;
}

}  // namespace assay
