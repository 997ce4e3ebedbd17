// The command's small allocations go to mimalloc, as tensors do. With glibc's allocator they take a fifth of the time
// of reading results or generating graphs. The sanitizers see only the system's allocator.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

#include <mimalloc.h>

#include <new>

// mimalloc's own replacement aborts when memory runs out, unless the library was compiled as C++.
void* operator new(std::size_t bytes) {
  while (true) {
    if (void* block = mi_malloc(bytes)) return block;
    const std::new_handler handler = std::get_new_handler();
    if (handler == nullptr) throw std::bad_alloc();
    handler();
  }
}

void operator delete(void* block) noexcept { mi_free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { mi_free(block); }

#endif
