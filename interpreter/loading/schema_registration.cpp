#include "interpreter/loading/schema_registration.h"

#include <onnx/defs/schema.h>
#include <sys/mman.h>

#include <atomic>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

// About twice what the schemas take.
constexpr size_t kRoom = 16 << 20;

std::atomic<bool> ran_out = false;

// Refusing before libonnx starts leaves its registry sound for a later try, and spares the user its complaints.
void check_room() {
  void* room = mmap(nullptr, kRoom, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) over_limit("out of memory for ONNX's schemas");
  munmap(room, kRoom);
}

// Another thread may still take that room, so every failed allocation is noticed.
bool register_all() {
  check_room();
  const std::new_handler before = std::set_new_handler([] {
    ran_out = true;
    throw std::bad_alloc();
  });
  const absl::Cleanup restore = [before] { std::set_new_handler(before); };
  if (!ran_out) onnx::OpSchemaRegistry::Schema("Identity");
  return !ran_out;
}

}  // namespace

void register_schemas() {
  static const bool kComplete = register_all();
  if (!kComplete) over_limit("out of memory for ONNX's schemas");
}

}  // namespace assay
