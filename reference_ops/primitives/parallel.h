#pragma once

#include <cstdint>

#include "reference_ops/base/function_ref.h"

namespace assay {

// Process-wide. It starts at, and 0 resets it to, the number of cores.
int thread_count();
void set_thread_count(int count);

// How many threads a `parallel_for` started here could use: 1 inside one that already keeps them all busy.
int spare_threads();

// Calls `body(begin, end)` on ranges that cover [0, count). `cost` is roughly the elements that one item touches; small
// jobs stay on this thread. The split depends on the thread count, so no result may depend on it.
void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body);

}  // namespace assay
