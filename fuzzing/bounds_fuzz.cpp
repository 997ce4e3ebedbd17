// Reads the bounds that a golden keeps, and judges their own centres by them.
#include "conformance/comparison/judgement.h"
#include "conformance/comparison/stored_bounds.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "interpreter/value_files.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/convert.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  set_memory_limit(4 << 20);
  expect_clear(guarded([&] {
    const ModelBounds bounds = unpack_bounds(value_or_throw(parse_value(bytes, ValueKind::kSequence)));
    std::vector<Value> centres;
    centres.reserve(bounds.outputs().size());
    for (const BoundedOutput& bound : bounds.outputs()) centres.emplace_back(rounded(bound.exact.tensor()));
    judge_outputs(centres, bounds, {});
  }));
}

}  // namespace assay::fuzzing
