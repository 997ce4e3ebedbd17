#include "reference_ops/movement/overwriting.h"

#include <algorithm>
#include <cstring>

#include "reference_ops/bounds/open_order.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// False if one update has overwritten another that differs from it.
bool holds_every_update(const Tensor& result, const Tensor& updates, std::span<const int64_t> offsets, int64_t length) {
  Tensor held = Tensor::like(result, updates.shape());
  gather_runs(result, offsets, length, held);
  if (held.type() == ElementType::kString) return std::ranges::equal(held.strings(), updates.strings());
  return held.size() == 0 ||
         std::memcmp(held.bytes(), stored_as(updates, held.storage()).bytes(), held.byte_size()) == 0;
}

}  // namespace

void overwrite_runs(const Node& node, const Tensor& updates, std::span<const int64_t> offsets, int64_t length,
                    Tensor& result) {
  scatter_runs(updates, offsets, length, result);
  if (holds_every_update(result, updates, offsets, length)) return;
  const int order = node.reading(kAnyOrder, "if several updates go to the same element, the last wins");
  if (order == 0) return;
  const Tensor stored = stored_as(updates, result.storage());
  for (const int64_t run : open_order(order, std::ssize(offsets)))
    copy_run(stored, run * length, result, offsets[run], length);
}

}  // namespace assay
