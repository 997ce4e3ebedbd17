#pragma once

#include "cli/command.h"
#include "interpreter/common/options.h"

namespace assay::cli {

// How our own interpreter runs.
struct InterpreterFlags {
  void add_to(Flags& flags);
  // For a command that has only --max-memory.
  void add_memory_flag(Flags& flags);
  void apply_memory_limit() const;
  // Sets the process-wide ones, and fills in the rest.
  void apply(LoadOptions& load, RunOptions& run) const;
  // Those that differ from their defaults, to hand on to a worker.
  std::vector<std::string> words() const;

  std::string precision = "declared";
  bool strict_models = false;
  int threads = 0;
  std::string max_memory;
  int max_depth = LoadOptions().max_depth;
};

}  // namespace assay::cli
