#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "reference_ops/base/value.h"

namespace assay {

// What a JSON case says of its node. A backend's kernel is handed its outputs, so such a case may leave out the
// settings that follow from their types and shapes; `Traits::imply_settings` adds them.
struct StatedCase {
  struct Output {
    std::optional<ElementType> type;
    std::optional<Shape> shape;
  };
  using Setting = std::variant<int64_t, Ints, ElementType>;

  bool gives(const std::string& name) const { return given.contains(name); }
  // The first output's shape, unless the case has an input besides the data, which would carry it.
  const Shape* shape_to_imply() const { return input_count == 1 && outputs[0].shape ? &*outputs[0].shape : nullptr; }
  // Names an attribute or an input. What the case gives itself wins.
  void imply(const std::string& name, Setting value) {
    if (!gives(name)) implied.emplace_back(name, std::move(value));
  }

  int version = 0;
  int input_count = 0;
  std::vector<Output> outputs;                          // at least one
  std::map<std::string, std::optional<int64_t>> given;  // the settings; with the value of an integer attribute
  std::vector<std::pair<std::string, Setting>> implied;
};

}  // namespace assay
