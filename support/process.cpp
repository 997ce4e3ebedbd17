#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "support/files.h"

namespace assay {
namespace {

template <class... Parts>
void check(bool condition, const Parts&... parts) {
  if (!condition) throw std::runtime_error(absl::StrCat(parts...));
}

// Between fork and exec: only calls that are safe in a signal handler.
[[noreturn]] void become(char* const* arguments, int output, int errors, int channel, int lifeline, pid_t parent,
                         int report) {
  if (lifeline >= 0) {
    setpgid(0, 0);
    // The guard learns of the group before anything in it can fork.
    char line[16];
    char* end = std::to_chars(line, line + sizeof(line) - 1, getpid()).ptr;
    *end++ = '\n';
    if (write(lifeline, line, end - line) < 0) _exit(1);
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // Crashes are routine here, and core dumps would fill the disk.
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  // Moved out of the way first, in case they already have one of the low numbers.
  report = fcntl(report, F_DUPFD_CLOEXEC, 10);
  channel = channel < 0 ? channel : fcntl(channel, F_DUPFD_CLOEXEC, 10);
  if (output >= 0) dup2(output, STDOUT_FILENO);
  if (errors >= 0) dup2(errors, STDERR_FILENO);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  if (channel >= 0) dup2(channel, Process::kChannelDescriptor);
  execvp(arguments[0], arguments);
  const int failure = errno;
  _exit(write(report, &failure, sizeof(failure)) > 0 ? 127 : 126);
}

}  // namespace

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    if (quote == 0 && std::isspace(static_cast<unsigned char>(c)) != 0) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '\'' || c == '"'))) {
      quote = quote == 0 ? c : 0;
    } else {
      const bool escapes = c == '\\' && i + 1 < command.size() &&
                           (quote == 0 || (quote == '"' && std::strchr("\"\\", command[i + 1]) != nullptr));
      words.back() += escapes ? command[++i] : c;
    }
  }
  check(quote == 0, "the command `", command, "` has an unclosed quote");
  check(!words.empty(), "the command is empty");
  return words;
}

Process::Process(const std::vector<std::string>& arguments, int output, int channel, bool leader,
                 const std::string& scratch)
    : leader_(leader) {
  try {
    if (leader) start_guard(scratch);
    start(arguments, output, output, channel);
  } catch (...) {
    end();
    throw;
  }
}

void Process::start(const std::vector<std::string>& arguments, int output, int errors, int channel) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  int report[2];
  check(pipe2(report, O_CLOEXEC) == 0, "cannot make a pipe: ", std::strerror(errno));
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ == 0) become(pointers.data(), output, errors, channel, lifeline_, parent, report[1]);
  int failure = pid_ < 0 ? errno : 0;
  close(report[1]);
  while (pid_ > 0 && read(report[0], &failure, sizeof(failure)) < 0 && errno == EINTR) {
  }
  close(report[0]);
  check(failure == 0, "cannot start '", arguments.front(), "': ", std::strerror(failure));
}

// If we are killed, the kernel ends our child but not what that has started. So a guard waits for our end,
// in a group of its own, which a signal to ours does not reach.
void Process::start_guard(const std::string& scratch) {
  constexpr const char* kScript = R"(trap '' HUP INT TERM; exec > /dev/null 2>&1; read group; read rest
[ -z "$group" ] || kill -s KILL -- "-$group"; [ -z "$1" ] || command -p rm -rf -- "$1")";
  int ends[2];
  int failure = pipe2(ends, O_CLOEXEC) == 0 ? 0 : errno;
  if (failure == 0) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[0], STDIN_FILENO);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
    const char* const words[] = {"/bin/sh", "-c", kScript, "assay-guard", scratch.c_str(), nullptr};
    failure = posix_spawn(&guard_, words[0], &files, &attributes, const_cast<char* const*>(words), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    close(ends[0]);
    lifeline_ = ends[1];
  }
  check(failure == 0,
        "cannot start /bin/sh, which cleans up child processes if assay is killed: ", std::strerror(failure));
}

Process::~Process() { end(); }

void Process::end() {
  // It has not been reaped, so its number cannot have passed to another process.
  if (leader_ && pid_ > 0) kill(-pid_, SIGKILL);
  for (const pid_t child : {guard_, pid_}) {
    if (child <= 0) continue;
    kill(child, SIGKILL);
    while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) {
    }
  }
  if (lifeline_ >= 0) close(lifeline_);
}

std::optional<int> Process::status(int flags) const {
  siginfo_t info{};
  while (waitid(P_PID, pid_, &info, WEXITED | WNOWAIT | flags) < 0 && errno == EINTR) {
  }
  if (info.si_pid == 0) return std::nullopt;
  return info.si_code == CLD_EXITED ? W_EXITCODE(info.si_status, 0) : W_EXITCODE(0, info.si_status);
}

std::optional<int> Process::poll() { return status(WNOHANG); }
int Process::wait() { return status(0).value_or(0); }

int64_t Process::resident_bytes() const {
  const std::string pages = read_file(absl::StrCat("/proc/", pid_, "/statm")).value_or("");
  const size_t space = pages.find(' ');
  return space == std::string::npos ? 0 : std::stoll(pages.substr(space)) * sysconf(_SC_PAGESIZE);
}

std::optional<std::string> Process::output_of(const std::vector<std::string>& arguments) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return std::nullopt;
  const absl::Cleanup close_ours = [&] { close(ends[0]); };
  Process process;
  try {
    const int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const absl::Cleanup close_theirs = [&] {
      close(ends[1]);
      close(nowhere);
    };
    process.start(arguments, ends[1], nowhere, -1);
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
  std::string output;
  std::array<char, 1 << 16> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0) output.append(buffer.data(), count);
  }
  return process.wait() == 0 ? std::optional(output) : std::nullopt;
}

std::string describe_exit(int wait_status) {
  if (WIFEXITED(wait_status)) return absl::StrCat("exited with status ", WEXITSTATUS(wait_status));
  return absl::StrCat("was killed by signal ", WTERMSIG(wait_status), " (", strsignal(WTERMSIG(wait_status)), ")");
}

}  // namespace assay
