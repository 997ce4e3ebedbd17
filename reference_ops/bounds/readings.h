#pragma once

#include <map>
#include <string>

namespace assay {

// Open points by their messages, each with a number: how many readings it has, or which of them to take.
using Readings = std::map<std::string, int, std::less<>>;

// The count to give `Node::reading` where any order or any of several ties is right. The kernel is then told 0 for our
// order, 1 for the opposite one, and otherwise a seed from which to draw one.
inline constexpr int kAnyOrder = 0;

// Ours, unless another is chosen.
inline int reading_of(const Readings& chosen, std::string_view point) {
  const auto found = chosen.find(point);
  return found == chosen.end() ? 0 : found->second;
}

}  // namespace assay
