#include "reference_ops/primitives/parallel.h"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sched.h>

#ifdef ASSAY_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "reference_ops/base/time_limit.h"

namespace assay {
namespace {

#ifdef ASSAY_THREAD_SANITIZER
// The sanitizer cannot see how the prebuilt TBB orders threads. So this file is compiled without it, and tells it just
// what callers may rely on: the work starts after the call does, and ends before the call returns.
void announce(void* event) { __tsan_release(event); }
void observe(void* event) { __tsan_acquire(event); }
// So that small cases try every parallel loop too.
constexpr bool kSharesAnyJob = true;
#else
void announce(void*) {}
void observe(void*) {}
constexpr bool kSharesAnyJob = false;
#endif

// Below this many elements, handing work to another thread costs more than it saves.
constexpr double kSmallestShare = kSharesAnyJob ? 1 : 16384;
// The time limit is checked before each share, so none is much larger than this.
constexpr double kLargestShare = 1 << 24;
// A job this small is not worth a look at the clock.
constexpr double kUncheckedWork = kSharesAnyJob ? 2 : 2048;
// More shares than threads, so that a thread that is held up does not hold up the rest.
constexpr int kSharesPerThread = 4;

int core_count() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : tbb::info::default_concurrency();
}

std::atomic<int> threads = core_count();
thread_local bool saturated = false;

struct Pool {
  explicit Pool(int size)
      : size(size), limit(tbb::global_control::max_allowed_parallelism, std::max(size, core_count())), arena(size) {}
  int size;
  tbb::global_control limit;
  tbb::task_arena arena;
};

// Made on first use: a short run never pays for starting threads.
std::shared_ptr<Pool> pool() {
  static std::mutex mutex;
  static auto* current = new std::shared_ptr<Pool>();
  const std::lock_guard lock(mutex);
  if (!*current || (*current)->size != threads) *current = std::make_shared<Pool>(threads);
  return *current;
}

class Saturation {
 public:
  explicit Saturation(bool now) : before_(std::exchange(saturated, now)) {}
  ~Saturation() { saturated = before_; }

 private:
  bool before_;
};

}  // namespace

int thread_count() { return threads; }
void set_thread_count(int count) { threads = count > 0 ? count : core_count(); }
int spare_threads() { return saturated ? 1 : thread_count(); }

void parallel_for(int64_t count, int64_t cost, FunctionRef<void(int64_t, int64_t)> body) {
  if (count <= 0) return;
  const double size = static_cast<double>(count) * static_cast<double>(std::max<int64_t>(cost, 1));
  if (size < kUncheckedWork) return body(0, count);
  const int available = spare_threads();
  const double wanted = std::max(available == 1 ? 1.0 : available * kSharesPerThread, size / kLargestShare);
  auto shares = static_cast<int64_t>(std::max(1.0, std::min({size / kSmallestShare, 1.0 * count, wanted, 0x1p40})));
  const auto run_share = [&](int64_t share) {
    const auto start_of = [&](int64_t i) { return count / shares * i + std::min(i, count % shares); };
    check_time();
    body(start_of(share), start_of(share + 1));
  };
  if (available == 1 || shares == 1) {
    for (int64_t share = 0; share < shares; ++share) run_share(share);
    return;
  }
  if (shares > available) shares -= shares % available;

  // Each thread starts on a stretch of its own, which is then likely the one that it wrote in the node before and still
  // has in its cache. When that is done, it helps with the others'.
  struct alignas(64) Stretch {
    std::atomic<int64_t> taken = 0;
  };
  const int64_t workers = std::min<int64_t>(shares, available);
  std::vector<Stretch> stretches(workers);
  char began = 0, ended = 0;
  const auto work = [&, limit = TimeLimit::current()](int64_t) {
    observe(&began);
    const TimeLimit::Shared shared(limit);
    const Saturation saturation(shares >= available);
    const int64_t each = shares / workers;
    for (int64_t turn = 0, own = tbb::this_task_arena::current_thread_index(); turn < workers; ++turn) {
      const int64_t stretch = (own + turn) % workers;
      for (int64_t i = stretches[stretch].taken++; i < each; i = stretches[stretch].taken++)
        run_share(stretch * each + i);
    }
    announce(&ended);
  };
  announce(&began);
  pool()->arena.execute([&] {
    // An error in an outer loop must not cancel this one, which would then return as if it were done.
    tbb::task_group_context uncancelled(tbb::task_group_context::isolated);
    // Isolated, so that a waiting thread does not pick up an outer item and with it that item's scratch space.
    tbb::this_task_arena::isolate(
        [&] { tbb::parallel_for(int64_t{0}, workers, work, tbb::static_partitioner(), uncancelled); });
  });
  observe(&ended);
}

}  // namespace assay
