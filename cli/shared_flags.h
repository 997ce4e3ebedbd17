#pragma once

#include "cli/command.h"
#include "conformance/runs/suite_run.h"
#include "conformance/subjects/subject.h"

// Flags that several commands have.
namespace assay::cli {

inline const std::filesystem::path kDefaultOut = "assay-out";

void add_out_flag(Flags& flags, std::filesystem::path& out);
// --out for a run's reports, which a mistake in the flags must not leave green.
void add_report_folder_flag(Flags& flags, std::filesystem::path& out);
void add_night_flag(Flags& flags, std::string& night);
void add_shard_flag(Flags& flags, Shard& shard);
void add_input_flags(Flags& flags, SubjectOptions& subject);
// Those, and --data-set.
void add_subject_flags(Flags& flags, SubjectOptions& subject);
// --python and --backend-option.
void add_python_flags(Flags& flags, BackendOptions& backend);
// Those, --backend and --timeout.
void add_backend_flags(Flags& flags, BackendOptions& backend);
void add_manifest_flags(Flags& flags, ManifestOptions& options);
void add_judge_flags(Flags& flags, JudgeOptions& judge);
void add_accumulator_flag(Flags& flags, std::string& accumulator);
void add_compare_flags(Flags& flags, CompareOptions& compare);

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
