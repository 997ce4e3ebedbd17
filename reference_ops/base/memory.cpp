#include "reference_ops/base/memory.h"

#include <mimalloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <new>

#include "reference_ops/base/error.h"

namespace assay {
namespace {

constexpr size_t kCacheLine = 64;

std::atomic<int64_t> live_bytes = 0;

// In a container the system would kill the process long before the machine's memory is used up.
int64_t available_memory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    int64_t container = 0;
    if (std::ifstream(file) >> container && container > 0) bytes = std::min(bytes, container);
  }
  return bytes;
}

std::atomic<int64_t> limit_bytes = available_memory();

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
// The sanitizers see only the system's allocator.
void* acquire(size_t bytes) { return operator new(bytes, std::align_val_t{kCacheLine}, std::nothrow); }
void release(void* block) { operator delete(block, std::align_val_t{kCacheLine}); }
#else
// glibc returns large blocks to the system at once, so every node would fault its output in page by page.
void* acquire(size_t bytes) {
  // mimalloc maps the largest blocks by themselves, and does not ask for huge pages there.
  constexpr size_t kLargeBlock = 16 << 20;
  constexpr size_t kPage = 4096;
  if (bytes < kLargeBlock) return mi_malloc_aligned(bytes, kCacheLine);
  void* block = mi_malloc_aligned(bytes, kPage);
  if (block != nullptr) madvise(block, bytes, MADV_HUGEPAGE);
  return block;
}
void release(void* block) { mi_free(block); }
#endif

}  // namespace

void check_memory(int64_t count, int64_t element_bytes) {
  int64_t bytes = 0;
  if (count < 0 || __builtin_mul_overflow(count, element_bytes, &bytes) || bytes > limit_bytes - live_bytes) {
    over_limit(count, " elements of ", element_bytes, " bytes would exceed the memory limit of ", limit_bytes >> 20,
               " MiB (--max-memory)");
  }
}

std::shared_ptr<std::byte> allocate_buffer(int64_t count, int64_t element_bytes) {
  check_memory(count, element_bytes);
  const int64_t bytes = count * element_bytes;
  void* block = acquire(bytes);
  if (block == nullptr) over_limit("the system refused ", bytes, " bytes of memory");
  live_bytes.fetch_add(bytes, std::memory_order_relaxed);
  return {static_cast<std::byte*>(block), [bytes](std::byte* freed) {
            live_bytes.fetch_sub(bytes, std::memory_order_relaxed);
            release(freed);
          }};
}

int64_t memory_limit() { return limit_bytes; }
void set_memory_limit(int64_t bytes) { limit_bytes = bytes; }

}  // namespace assay
