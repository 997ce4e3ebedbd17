#pragma once

#include "reference_ops/primitives/convert.h"

namespace assay {

inline bool is_true(const Value& condition) {
  const Tensor& flag = condition.tensor();
  require(flag.size() == 1 && flag.type() == ElementType::kBool, "a condition must be one bool, not ", condition);
  return element<uint64_t>(flag) != 0;
}

}  // namespace assay
