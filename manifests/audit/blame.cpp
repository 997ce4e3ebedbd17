#include "manifests/audit/blame.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace assay {
namespace {

// Empty where the program fails.
std::string output_of(std::vector<std::string> arguments) {
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);

  std::string output;
  std::array<char, 1 << 16> buffer{};
  for (ssize_t count = 0; (count = read(ends[0], buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) break;
    if (count > 0) output.append(buffer.data(), count);
  }
  close(ends[0]);
  int status = -1;
  while (started && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0 ? output : "";
}

}  // namespace

std::vector<LineOrigin> blame(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::path path = std::filesystem::canonical(file, error);
  if (error) return {};
  const std::string output = output_of(
      {"git", "-C", path.parent_path(), "blame", "--porcelain", "--no-textconv", "-w", "--", path.filename()});

  // Each line is its commit's hash, that commit's details if they have not come yet, and a tab with its text.
  std::vector<LineOrigin> origins;
  absl::flat_hash_map<std::string_view, int64_t> times;
  std::string_view commit;
  for (std::string_view line : absl::StrSplit(output, '\n')) {
    if (commit.empty()) {
      commit = line.substr(0, line.find(' '));
    } else if (int64_t time = 0; absl::ConsumePrefix(&line, "author-time ") && absl::SimpleAtoi(line, &time)) {
      times[commit] = time;
    } else if (line.starts_with('\t')) {
      const bool is_committed = commit.find_first_not_of('0') != std::string_view::npos;
      origins.push_back(is_committed ? LineOrigin{std::string(commit), times[commit]} : LineOrigin{});
      commit = {};
    }
  }
  return origins;
}

}  // namespace assay
