#include "cli/watchdog.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <tuple>

#include "cli/command.h"
#include "cli/reply.h"
#include "reference_ops/base/error.h"
#include "reference_ops/base/time_limit.h"

namespace assay::cli {
namespace {

// A run that stops by itself names its node and, in a suite, costs one case; so it is given time to.
constexpr double kLeastGraceSeconds = 2;
constexpr double kGraceShare = 0.1;

// Made beforehand, since a signal handler may not allocate.
std::string last_words;

void end_process(int) {
  std::ignore = write(STDERR_FILENO, last_words.data(), last_words.size());
  reply_failure(absl::StatusCode::kResourceExhausted);
  _exit(kFailure);
}

void set_alarm(double seconds) {
  const double allowed = std::ceil(seconds + std::max(kLeastGraceSeconds, kGraceShare * seconds));
  alarm(seconds > 0 ? static_cast<unsigned>(std::min(allowed, 1e9)) : 0);
}

}  // namespace

void end_process_on_overrun(const std::filesystem::path& source) {
  last_words = text("assay: ", source.native(),
                    ": the run exceeded its time limit (--timeout) in a node that cannot be stopped\n");
  std::signal(SIGALRM, end_process);
  TimeLimit::set_watchdog(set_alarm);
}

}  // namespace assay::cli
