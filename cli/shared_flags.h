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
void add_jobs_flag(Flags& flags, int& jobs);
void add_shard_flag(Flags& flags, Shard& shard);
void add_input_flags(Flags& flags, SubjectOptions& subject);
// --python and --backend-option.
void add_python_flags(Flags& flags, BackendOptions& backend);
// Those, --backend and --timeout.
void add_backend_flags(Flags& flags, BackendOptions& backend);
void add_manifest_flags(Flags& flags, ManifestOptions& options);
void add_judge_flags(Flags& flags, JudgeOptions& judge);
void add_accumulator_flag(Flags& flags, std::string& accumulator);
void add_compare_flags(Flags& flags, CompareOptions& compare);

}  // namespace assay::cli
