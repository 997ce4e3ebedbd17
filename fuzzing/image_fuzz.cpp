// Decodes an image file, as ImageDecoder does.
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/image/codecs/codecs.h"

namespace assay::fuzzing {

void try_input(std::string_view bytes) {
  set_memory_limit(4 << 20);
  expect_clear(guarded([&] { decode_image(bytes); }));
}

}  // namespace assay::fuzzing
