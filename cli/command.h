#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace assay::cli {

enum ExitStatus { kAllWell = 0, kFinding = 1, kFailure = 2 };

// A subcommand's flags. It stands between the commands and CLI11, whose header is too slow to compile for each of them.
// A name without dashes is positional.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(&app) {}

  // For strings, paths and numbers, and for vectors and optionals of them. `value` must outlive the parse.
  template <class T>
  Flags& option(const std::string& name, T& value, const std::string& placeholder, const std::string& help);
  Flags& flag(const std::string& name, bool& value, const std::string& help);
  // Calls `take` on each occurrence; what it throws is a usage error.
  Flags& each(const std::string& name, const std::string& placeholder, const std::string& help,
              const std::function<void(const std::string&)>& take);
  // These apply to the last option added.
  Flags& required();
  Flags& one_of(const std::vector<std::string>& choices);
  Flags& at_least(double least);
  // Calls `react` with that option's value, if it has one, when the command line is refused.
  Flags& on_usage_error(std::function<void(const std::optional<std::string>&)> react);

 private:
  CLI::App* app_;
};

// A subcommand's file defines one of these. `name` may have two words: "manifest init".
struct Command {
  using Action = std::function<ExitStatus()>;

  // `define` adds the flags and gives what to do once they are parsed.
  Command(std::string name, std::string summary, std::string example, Action (*define)(Flags&));

  static std::vector<const Command*>& all();

  std::string name;
  std::string summary;
  std::string example;
  Action (*define)(Flags&);
};

// For each command, with "" for the program itself: the subcommands and flags that may follow it.
std::vector<std::pair<std::string, std::vector<std::string>>> completion_words();

// Parses the command line and runs the command. Every failure is one line on standard error.
ExitStatus run_command_line(int count, char** arguments);

}  // namespace assay::cli
