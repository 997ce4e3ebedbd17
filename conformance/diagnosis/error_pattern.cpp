#include "conformance/diagnosis/error_pattern.h"

#include <algorithm>

namespace assay {
namespace {

std::string axis_word(int64_t axis, int64_t rank) {
  if (axis == rank - 1) return rank == 1 ? "element" : "column";
  if (axis == rank - 2) return "row";
  return axis == 0 ? "batch entry" : axis == 1 ? "channel" : text("index of axis ", axis);
}

}  // namespace

std::string describe_pattern(const Array<double>& excess) {
  const Shape& shape = excess.shape();
  const int64_t rank = excess.rank();
  Ints lowest = shape;
  Ints highest(rank, -1);
  int64_t count = 0;
  bool on_border = rank >= 4 && shape[rank - 1] > 3 && shape[rank - 2] > 3;
  for_each_index(shape, [&](const Ints& index, int64_t flat) {
    if (!(excess[flat] > 1)) return;
    ++count;
    bool at_edge = false;
    for (int64_t axis = 0; axis < rank; ++axis) {
      lowest[axis] = std::min(lowest[axis], index[axis]);
      highest[axis] = std::max(highest[axis], index[axis]);
      at_edge |= axis >= 2 && shape[axis] > 1 && (index[axis] == 0 || index[axis] == shape[axis] - 1);
    }
    on_border &= at_edge;
  });
  if (count == 0) return "spread over the whole tensor, too small in any one element to show";
  if (count == excess.size()) return "everywhere";
  if (count == 1) return "in one element";

  std::string places;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const std::string word = axis_word(axis, rank);
    const int64_t width = highest[axis] - lowest[axis] + 1;
    const bool at_end = highest[axis] == shape[axis] - 1;
    std::string place;
    if (width == 1 && shape[axis] > 1)
      place = at_end ? "the last " + word : lowest[axis] == 0 ? "the first " + word : text(word, " ", lowest[axis]);
    if (width > 1 && 2 * width <= shape[axis] && count >= 8)
      place = text(word, " ", lowest[axis], " to ", highest[axis]);
    if (!place.empty()) places += text(places.empty() ? "only in " : " and ", place);
  }
  if (!places.empty()) return places;
  return on_border ? "only on the border"
                   : text("scattered over ", std::max<int64_t>(1, 100 * count / excess.size()), "% of the elements");
}

Ints worst_elements(const Array<double>& excess, size_t most) {
  Ints failing;
  for (int64_t i = 0; i < excess.size(); ++i) {
    if (excess[i] > 1) failing.push_back(i);
  }
  const size_t count = std::min(most, failing.size());
  std::ranges::partial_sort(failing, failing.begin() + count, {}, [&](int64_t i) { return std::pair(-excess[i], i); });
  failing.resize(count);
  return failing;
}

}  // namespace assay
