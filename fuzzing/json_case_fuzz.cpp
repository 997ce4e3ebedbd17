// Fills in a JSON case file. The line after the JSON names the operator, and its opset after a space.
#include <sstream>

#include "conformance/goldens/formats/filled_json.h"
#include "fuzzing/target.h"
#include "interpreter/common/status.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::fuzzing {
namespace {

// Empty if any case fails.
std::string filled(std::string_view content, const OperatorChoice& choice) {
  std::vector<absl::Status> failures;
  FileSet files = filled_json_files(JsonCaseFile::read(file_holding("test.json", content), choice),
                                    {.time_limit_seconds = 0.3}, failures);
  for (const absl::Status& failure : failures) expect_clear(failure, "test.json");
  return failures.empty() ? files["test.json"] : "";
}

}  // namespace

void try_input(std::string_view bytes) {
  set_memory_limit(1 << 20);
  set_thread_count(1);
  const size_t last_line = bytes.rfind('\n') + 1;
  OperatorChoice choice;
  std::istringstream(std::string(bytes.substr(last_line))) >> choice.name >> choice.opset;

  const absl::StatusOr<std::string> once = guarded([&] { return filled(bytes.substr(0, last_line), choice); });
  expect_clear(once.status(), "test.json");
  if (once.ok() && !once->empty()) expect_ok(guarded([&] { filled(*once, choice); }));
}

}  // namespace assay::fuzzing
