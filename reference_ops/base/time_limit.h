#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>

namespace assay {

// Throws once a TimeLimit around this code has run out or was interrupted, and from then on. It takes a few
// nanoseconds. The executor and `parallel_for` call it; a kernel need not, unless one of its loops can outlast a pass
// over its tensors many times over.
void check_time();

// While it lives, it bounds what this thread computes, its parallel loops included. One inside another obeys both.
class TimeLimit {
 public:
  // No limit if `seconds` is 0. `interrupted` is asked on this thread alone, some twenty times a second.
  explicit TimeLimit(double seconds, std::function<bool()> interrupted = {});
  ~TimeLimit();

  // The innermost on this thread; null if there is none.
  static TimeLimit* current();

  // Puts a thread that helps another under that one's limit.
  class Shared {
   public:
    explicit Shared(TimeLimit* limit);
    ~Shared();

   private:
    TimeLimit* before_;
  };

  // For a program with one limit at a time, which would rather end than wait for code that never checks. `watchdog`
  // is given the seconds of each limit as it begins, and 0 as it ends.
  static void set_watchdog(void (*watchdog)(double seconds));

 private:
  friend void check_time();
  void ask_if_interrupted(double time);

  double seconds_;
  double started_;
  std::atomic<double> next_question_;
  std::function<bool()> interrupted_;
  std::atomic<bool> was_interrupted_ = false;
  std::thread::id owner_ = std::this_thread::get_id();
  TimeLimit* outer_;
};

// For a loop whose turns may be too short to read the clock in each.
class TimeChecker {
 public:
  // `work` is roughly the elements that a turn touches.
  void after(int64_t work) {
    unchecked_ += work;
    if (unchecked_ < kWorkBetweenChecks) [[likely]] {
      return;
    }
    unchecked_ = 0;
    check_time();
  }

 private:
  static constexpr int64_t kWorkBetweenChecks = 1 << 14;
  int64_t unchecked_ = 0;
};

}  // namespace assay
