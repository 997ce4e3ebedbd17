#include "reference_ops/bounds/open_order.h"

#include <algorithm>

#include "reference_ops/base/random.h"

namespace assay {

Ints open_order(int reading, int64_t count, int64_t lane) {
  Ints order = count_up(count);
  if (reading == 1) std::ranges::reverse(order);
  Random random(Random(reading).bits() ^ lane);
  for (int64_t i = 1; reading > 1 && i < count; ++i) std::swap(order[i], order[random.integer(0, i)]);
  return order;
}

}  // namespace assay
