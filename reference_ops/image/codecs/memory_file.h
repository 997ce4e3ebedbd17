#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace assay {

// What a codec library's callbacks see in place of a file.
struct MemoryFile {
  static MemoryFile& of(void* handle) { return *static_cast<MemoryFile*>(handle); }

  size_t read(void* to, size_t count) {
    const size_t copied = bytes.copy(static_cast<char*>(to), count, std::min<uint64_t>(position, bytes.size()));
    position += copied;
    return copied;
  }

  // The first error is the cause of the rest.
  void report(std::string_view message) {
    if (error.empty()) error = message.substr(0, message.find('\n'));
  }

  std::string_view bytes;
  uint64_t position = 0;
  std::string error;
};

}  // namespace assay
