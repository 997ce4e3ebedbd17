#include "reference_ops/base/time_limit.h"

#include <ctime>
#include <utility>

#include "reference_ops/base/error.h"

namespace assay {
namespace {

constexpr double kSecondsBetweenQuestions = 0.05;

thread_local TimeLimit* innermost = nullptr;
void (*tell_watchdog)(double) = nullptr;

// Coarse, and so cheap enough to read at every node.
double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

}  // namespace

void check_time() {
  TimeLimit* limit = innermost;
  if (limit == nullptr) return;
  for (const double time = now(); limit != nullptr; limit = limit->outer_) {
    if (limit->seconds_ > 0 && time - limit->started_ > limit->seconds_)
      over_limit("the run exceeded its time limit of ", limit->seconds_, " s (--timeout)");
    if (time >= limit->next_question_) limit->ask_if_interrupted(time);
    if (limit->was_interrupted_) over_limit("the run was interrupted");
  }
}

TimeLimit::TimeLimit(double seconds, std::function<bool()> interrupted)
    : seconds_(seconds),
      started_(now()),
      next_question_(started_ + kSecondsBetweenQuestions),
      interrupted_(std::move(interrupted)),
      outer_(innermost) {
  require(seconds >= 0, "the time limit is ", seconds, ", not a number of seconds");
  if (seconds_ > 0 || interrupted_) innermost = this;
  if (seconds_ > 0 && tell_watchdog != nullptr) tell_watchdog(seconds_);
}

TimeLimit::~TimeLimit() {
  innermost = outer_;
  if (seconds_ > 0 && tell_watchdog != nullptr) tell_watchdog(0);
}

TimeLimit* TimeLimit::current() { return innermost; }

TimeLimit::Shared::Shared(TimeLimit* limit) : before_(std::exchange(innermost, limit)) {}
TimeLimit::Shared::~Shared() { innermost = before_; }

void TimeLimit::set_watchdog(void (*watchdog)(double)) { tell_watchdog = watchdog; }

void TimeLimit::ask_if_interrupted(double time) {
  if (std::this_thread::get_id() != owner_) return;
  next_question_ = time + kSecondsBetweenQuestions;
  if (interrupted_ && interrupted_()) was_interrupted_ = true;
}

}  // namespace assay
