#include "reference_ops/classical_ml/key_index.h"

#include <bit>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

template <class Table, class Key>
void look_up(const Table& table, std::span<const Key> keys, const Array<int64_t>& positions) {
  constexpr int64_t kCost = 16;
  parallel_for(positions.size(), kCost, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const auto found = table.find(keys[i]);
      positions[i] = found == table.end() ? KeyIndex::kAbsent : found->second;
    }
  });
}

}  // namespace

KeyIndex::KeyIndex(Tensor keys, Zeros zeros) : keys_(std::move(keys)), zeros_(zeros) {
  int64_t position = 0;
  if (keys_.type() == ElementType::kString) {
    for (const std::string& key : keys_.strings()) strings_[key] = position++;
  } else {
    for (const uint64_t code : codes_of(keys_)) numbers_[code] = position++;
  }
}

Array<int64_t> KeyIndex::find(const Tensor& x) const {
  require(info(x.type()).kind == info(keys_.type()).kind, "cannot look up ", x.type(), " among keys of type ",
          keys_.type());
  Array<int64_t> positions(x.shape());
  if (x.type() == ElementType::kString) {
    look_up(strings_, x.strings(), positions);
  } else {
    look_up(numbers_, codes_of(x).span(), positions);
  }
  return positions;
}

Array<const uint64_t> KeyIndex::codes_of(const Tensor& numbers) const {
  if (!is_floating(numbers.type())) return widen<uint64_t>(numbers);
  const auto code = [signed_zeros = zeros_ == Zeros::kSigned](double x) {
    return std::isnan(x) ? ~uint64_t{0} : x == 0 && !signed_zeros ? 0 : std::bit_cast<uint64_t>(x);
  };
  return Array<const uint64_t>(
      map<uint64_t, double>(Tensor(ElementType::kUint64, numbers.shape()), code, rounded(numbers)));
}

}  // namespace assay
