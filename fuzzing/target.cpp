#include "fuzzing/target.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/match.h"
#include "support/files.h"
#include "support/scratch_folder.h"

namespace assay::fuzzing {
namespace {

// libFuzzer learns words from memcmp, and would put these into inputs that a message then quotes.
bool holds_unseen(std::string_view text, std::string_view word) {
  return !std::ranges::search(text, word, [](char a, char b) { return a == b; }).empty();
}

}  // namespace

void expect(bool holds, std::string_view detail, Place at) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: check failed: %s\n", at.file_name(), at.line(), std::string(detail).c_str());
  std::abort();
}

void expect_ok(const absl::Status& status, Place at) { expect(status.ok(), status.message(), at); }

void expect_clear(const absl::Status& status, std::string_view file, Place at) {
  if (status.ok()) return;
  expect(absl::StrContains(status.message(), file), status.message(), at);
  for (const char* sign : {"internal fault", "::_M_", "map::at", "basic_string", "bad optional access", "std::get"})
    expect(!holds_unseen(status.message(), sign), status.message(), at);
}

std::filesystem::path file_holding(const std::filesystem::path& name, std::string_view content) {
  static const ScratchFolder kFolder;
  expect_ok(write_file(kFolder.path() / name, content));
  return kFolder.path() / name;
}

}  // namespace assay::fuzzing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::fuzzing::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
