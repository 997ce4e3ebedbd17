// Makes the golden of a model whose tensor inputs are initializers; its other inputs stand in its metadata, in hex.
#include <onnx/onnx_pb.h>
#include <sanitizer/allocator_interface.h>

#include <cstring>

#include "absl/strings/escaping.h"
#include "conformance/goldens/golden.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/message_file.h"
#include "interpreter/value_files.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::fuzzing {
namespace {

constexpr double kSeconds = 0.3;

// What new memory holds: a result that depends on it has read elements that were never written.
int fresh_byte = 0;

void prepare() {
  set_memory_limit(4 << 20);
  set_thread_count(1);
  __sanitizer_install_malloc_and_free_hooks(
      // An empty block is reported as one byte.
      [](const volatile void* block, size_t size) {
        std::memset(const_cast<void*>(block), fresh_byte, size > 1 ? size : 0);
      },
      [](const volatile void*) {});
}

Subject subject_of(std::string_view bytes) {
  Subject subject{.model = parse_model_proto(bytes)};
  subject.outline = outline_of(*subject.model);
  for (const auto& entry : subject.model->metadata_props()) {
    const auto input = std::ranges::find(subject.outline.inputs, entry.key(), &ValueInfo::name);
    std::string message;
    if (input != subject.outline.inputs.end() && absl::HexStringToBytes(entry.value(), &message))
      subject.feeds[entry.key()] = value_or_throw(parse_value(message, input->type.kind));
  }
  return subject;
}

absl::StatusOr<std::string> output_bytes(const Model& model, const Feeds& feeds, Precision precision) {
  return guarded([&] {
    std::string bytes;
    const RunResult result = value_or_throw(model.run(feeds, {.precision = precision, .time_limit_seconds = kSeconds}));
    for (const Value& output : result.outputs) bytes += value_or_throw(serialize_value(output));
    return bytes;
  });
}

// Gives whether the model runs at all.
bool expect_same_bits_twice(const Subject& subject, Precision precision) {
  const Model model = subject.load({});
  const absl::StatusOr<std::string> first = output_bytes(model, subject.feeds, precision);
  expect_clear(first.status());
  if (!first.ok()) return false;

  const InstructionSet usual = instruction_set();
  use_instruction_set(InstructionSet::kPortable);
  fresh_byte = 0x41;
  const absl::StatusOr<std::string> second = output_bytes(model, subject.feeds, precision);
  fresh_byte = 0;
  use_instruction_set(usual);
  expect(first == second || absl::IsResourceExhausted(second.status()), "a second run gives other bits");
  return true;
}

}  // namespace

void try_input(std::string_view bytes) {
  [[maybe_unused]] static const bool kPrepared = (prepare(), true);
  expect_clear(guarded([&] {
    const Subject subject = subject_of(bytes);
    if (!expect_same_bits_twice(subject, bytes.size() % 2 == 0 ? Precision::kDeclared : Precision::kDouble)) return;

    const Golden golden = compute_golden(subject, {.time_limit_seconds = kSeconds});
    golden.plain_tolerance();
    const std::vector<Value> outputs = golden.output_values();
    const std::optional<Mismatch> fault =
        judge_outputs(outputs, centred_on(outputs, golden.bounds), subject.outline.outputs).mismatch;
    if (fault) expect(false, "a golden lies outside its own bound: " + fault->message);
  }));
}

}  // namespace assay::fuzzing
