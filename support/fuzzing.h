#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <source_location>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "support/files.h"
#include "support/scratch_folder.h"

// Helpers of the libFuzzer targets, the *_fuzz.cpp files.
namespace assay::fuzzing {

// Each target defines this. It fails by a sanitizer's report, an escaping exception or `expect`.
void try_input(std::string_view bytes);

inline void expect(bool holds, std::string_view detail, std::source_location at = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: broken promise: %s\n", at.file_name(), at.line(), std::string(detail).c_str());
  std::abort();
}

inline void expect_ok(const absl::Status& status, std::source_location at = std::source_location::current()) {
  expect(status.ok(), status.message(), at);
}

// Bad input is the input's fault, never ours, and the message says where it lies.
inline void expect_clear_refusal(const absl::Status& status, std::string_view file,
                                 std::source_location at = std::source_location::current()) {
  expect(!absl::IsInternal(status) && status.message().find(file) != std::string_view::npos, status.message(), at);
}

inline std::filesystem::path file_holding(const std::filesystem::path& name, std::string_view content) {
  static const ScratchFolder kFolder;
  expect_ok(write_file(kFolder.path() / name, content));
  return kFolder.path() / name;
}

}  // namespace assay::fuzzing

// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers): libFuzzer's entry point
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  assay::fuzzing::try_input({reinterpret_cast<const char*>(data), size});
  return 0;
}
