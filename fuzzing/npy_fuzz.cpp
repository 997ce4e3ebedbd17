// Reads a .npy file, and whatever is read must survive being written.
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/npy.h"
#include "interpreter/value_files.h"
#include "reference_ops/base/memory.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  set_memory_limit(4 << 20);
  const absl::StatusOr<Tensor> tensor = guarded([&] { return parse_npy(bytes); });
  if (!tensor.ok()) return expect_clear(tensor.status());
  const absl::StatusOr<Tensor> again = guarded([&] { return parse_npy(serialize_npy(*tensor)); });
  if (!again.ok()) return expect_clear(again.status());
  expect(serialize_value(*tensor) == serialize_value(*again), "the tensor changed on its way through a file");
}

}  // namespace assay::fuzzing
