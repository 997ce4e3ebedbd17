#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

// Splits a command into words as a shell would, quotes and backslashes included, but expands nothing.
std::vector<std::string> split_command(std::string_view command);

// A child process. It is killed, with all that it started, when this object or this program ends.
class Process {
 public:
  static constexpr int kChannelDescriptor = 3;

  // `output` becomes its standard output and error, and `channel` its descriptor 3; -1 leaves them as ours.
  // A `leader` gets a process group of its own. Its `scratch` folder is removed if we are killed.
  // One that cannot be started throws.
  Process(const std::vector<std::string>& arguments, int output, int channel, bool leader,
          const std::string& scratch = "");
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  // Its wait status, once it has ended.
  std::optional<int> poll();
  int wait();
  int64_t resident_bytes() const;

  // What a program writes to its standard output; nothing if it fails or cannot be started.
  static std::optional<std::string> output_of(const std::vector<std::string>& arguments);

 private:
  Process() = default;
  std::optional<int> status(int flags) const;

  void start_guard(const std::string& scratch);
  void start(const std::vector<std::string>& arguments, int output, int errors, int channel);
  void end();

  pid_t pid_ = -1;
  pid_t guard_ = -1;
  int lifeline_ = -1;  // the guard acts when this closes
  bool leader_ = false;
};

// "was killed by signal 11 (Segmentation fault)", "exited with status 3".
std::string describe_exit(int wait_status);

}  // namespace assay
