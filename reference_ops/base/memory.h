#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace assay {

// Uninitialised memory, aligned to a cache line, that counts against the memory limit until it is released.
// A request past the limit is refused before anything is allocated.
std::shared_ptr<std::byte> allocate_buffer(int64_t count, int64_t element_bytes);

// Refuses, in the same way, memory that is about to be taken by other means.
void check_memory(int64_t count, int64_t element_bytes);

// The most that live buffers may hold, process-wide. It starts at the machine's or container's memory.
int64_t memory_limit();
void set_memory_limit(int64_t bytes);

}  // namespace assay
