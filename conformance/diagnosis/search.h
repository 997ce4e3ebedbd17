#pragma once

#include <vector>

#include "reference_ops/base/function_ref.h"

namespace assay {

// A small part of `items` for which `holds`, which it does for them all: first the shortest stretch, and then that
// stretch less whatever `trials` further questions show to be needless.
template <class T>
std::vector<T> smallest_part(std::vector<T> items, int trials, FunctionRef<bool(const std::vector<T>&)> holds) {
  for (const bool from_front : {true, false}) {
    const auto part = [&](size_t n) {
      return from_front ? std::vector(items.begin(), items.begin() + n) : std::vector(items.end() - n, items.end());
    };
    size_t enough = items.size();
    for (size_t too_few = 0; enough - too_few > 1;) {
      const size_t middle = (too_few + enough) / 2;
      (holds(part(middle)) ? enough : too_few) = middle;
    }
    items = part(enough);
  }
  for (size_t step = (items.size() + 1) / 2; step > 0; step = step == 1 ? 0 : (step + 1) / 2) {
    for (size_t at = 0; at < items.size() && items.size() > step && trials-- > 0;) {
      std::vector<T> fewer = items;
      fewer.erase(fewer.begin() + at, fewer.begin() + std::min(at + step, fewer.size()));
      if (holds(fewer)) {
        items = std::move(fewer);
      } else {
        at += step;
      }
    }
  }
  return items;
}

}  // namespace assay
