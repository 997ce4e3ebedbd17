#pragma once

#include <functional>

#include "cli/shared_flags.h"
#include "conformance/reports/earlier_verdict.h"
#include "support/folder_lock.h"

namespace assay::cli {

// The --out of `diff` and `triage`. A mistyped flag removes the earlier verdict there, and so does the function that
// this gives, which is for the command to call before it checks its flags.
inline std::function<void()> add_verdict_folder_flag(Flags& flags, std::filesystem::path& out,
                                                     std::string_view json_file) {
  const auto clear = [json_file](const std::filesystem::path& folder) {
    if (!is_taken(folder / json_file)) return;
    const FolderLock lock(folder);
    remove_earlier_verdict(folder, json_file);
  };
  add_out_flag(flags, out);
  flags.on_usage_error([clear, usual = out](const std::optional<std::string>& given) { clear(given.value_or(usual)); });
  return [clear, &out] { clear(out); };
}

}  // namespace assay::cli
