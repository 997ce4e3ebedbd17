#include "reference_ops/primitives/map.h"

#include <algorithm>
#include <array>
#include <optional>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map_words.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/strided.h"

namespace assay {
namespace {

constexpr size_t kMaxOperands = 8;

// Room for a block in any of the arithmetic types.
struct alignas(64) Block {
  std::byte bytes[kMapBlock * 8];
};

// Yields blocks of one operand as broadcast to the result's shape.
class OperandReader {
 public:
  void open(const MapOperand& operand, const Tensor& result) {
    tensor_ = operand.tensor;
    read_as_ = operand.read_as;
    if (tensor_->shape() == result.shape()) return;
    Ints strides = broadcast_strides(tensor_->shape(), result.shape());
    if (tensor_->size() == result.size() || result.size() == 0) return;
    // Read many times over, so worth widening once.
    tensor_ = &widened_.emplace(stored_as(*tensor_, read_as_));
    if (tensor_->size() > 1) walk_.emplace(result.shape(), std::vector<Ints>{std::move(strides)});
  }

  // `block` is the same from call to call, and `first` says that it holds nothing yet.
  const void* read(int64_t begin, int64_t count, Block& block, bool first) const {
    if (read_as_ == ElementType::kFloat64) return read_typed<double>(begin, count, block, first);
    return with_word(read_as_, [&]<class Word>() { return read_typed<Word>(begin, count, block, first); });
  }

 private:
  template <class T>
  const void* read_typed(int64_t begin, int64_t count, Block& block, bool first) const {
    T* out = reinterpret_cast<T*>(block.bytes);
    if (!widened_) {
      if (tensor_->storage() == read_as_) return tensor_->bytes(begin);
      if constexpr (Arithmetic<T>) decode(tensor_->storage(), tensor_->bytes(begin), count, out);
      return out;
    }
    const T* in = reinterpret_cast<const T*>(tensor_->bytes());
    if (!walk_) {
      if (first) std::fill_n(out, count, *in);
      return out;
    }
    vectorized([&] {
      const bool repeats = walk_->step(0) == 0;
      walk_->runs<1>(begin, begin + count, [&](int64_t position, int64_t length, const int64_t* offsets) {
        T* __restrict to = out + (position - begin);
        const T* from = in + offsets[0];
        if (repeats) {
          std::fill_n(to, length, *from);
        } else {
          std::copy_n(from, length, to);
        }
      });
    });
    return out;
  }

  const Tensor* tensor_ = nullptr;
  ElementType read_as_{};
  std::optional<Tensor> widened_;
  std::optional<StridedWalk> walk_;
};

}  // namespace

void map_untyped(Tensor& result, ElementType computed_as, std::span<const MapOperand> operands,
                 FunctionRef<void(int64_t, void*, const void* const*)> formula) {
  require(operands.size() <= kMaxOperands, "internal fault: too many operands");
  std::array<OperandReader, kMaxOperands> readers;
  for (size_t i = 0; i < operands.size(); ++i) readers[i].open(operands[i], result);

  // A double always passes through `write`, which makes all NaNs alike.
  const bool direct = computed_as == result.storage() && computed_as != ElementType::kFloat64;
  const int64_t cost = kMapBlock * std::ssize(operands);
  parallel_for(ceil_divide(result.size(), kMapBlock), cost, [&](int64_t first, int64_t last) {
    std::array<Block, kMaxOperands> blocks;
    std::array<const void*, kMaxOperands> in{};
    Block out;
    for (int64_t block = first; block < last; ++block) {
      const int64_t begin = block * kMapBlock;
      const int64_t count = std::min(kMapBlock, result.size() - begin);
      for (size_t i = 0; i < operands.size(); ++i) in[i] = readers[i].read(begin, count, blocks[i], block == first);
      formula(count, direct ? result.mutable_bytes(begin) : out.bytes, in.data());
      if (direct) continue;
      with_arithmetic(computed_as,
                      [&]<class T>() { write(std::span(reinterpret_cast<T*>(out.bytes), count), result, begin); });
    }
  });
}

}  // namespace assay
