// Reads a .npz file.
#include "conformance/suites/npz_file.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  set_memory_limit(4 << 20);
  expect_clear(guarded([&] { read_npz(file_holding("data.npz", bytes)); }), "data.npz");
}

}  // namespace assay::fuzzing
