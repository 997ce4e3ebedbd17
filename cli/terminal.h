#pragma once

#include <chrono>
#include <filesystem>
#include <string_view>

#include "cli/command.h"
#include "conformance/results/results.h"

namespace assay::cli {

// Each prints one line: control characters in names and messages become spaces.
void print_line(std::string_view line);
void print_error(std::string_view message);
void print_warning(std::string_view message);
// As it is.
void print_text(std::string_view text);

// From now on, Ctrl-C, SIGTERM or SIGHUP only makes `was_interrupted` true; one that comes over a second later ends the
// process. A reader of the output that goes away does not end it.
void catch_interrupts();
bool was_interrupted();
// Makes a write past `ulimit -f` an error, as on a full disk, and not the end of the process.
void survive_file_size_limit();

// A bar on a terminal; elsewhere a plain line every few seconds.
class Progress {
 public:
  Progress();
  ~Progress() { clear(); }

  void advance(int64_t done, int64_t planned, std::string_view note = "");
  void show(std::string_view line);
  // Makes room for a line of output.
  void clear();

 private:
  bool on_terminal_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point last_;
};

// The cases that need attention, the headline, and where the reports are.
ExitStatus print_verdict(const Results& results, const std::filesystem::path& out);

}  // namespace assay::cli
