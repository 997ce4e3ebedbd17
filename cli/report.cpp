#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/reports/site.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define_report(Flags& flags) {
  static std::vector<std::filesystem::path> sources;
  static std::filesystem::path out;
  flags.option("results", sources, "RESULTS...", "results.json files, or folders with them anywhere below.").required();
  add_report_folder_flag(flags, out);

  return [] {
    ExitStatus status = kAllWell;
    for (const Results& latest : value_or_throw(write_site(sources, out))) {
      print_line(text(latest.backend, options_note(latest.backend_options), latest.filters.empty() ? "" : " (filtered)",
                      ", ", latest.label(), ": ", latest.headline()));
      if (!latest.findings().empty()) status = kFinding;
    }
    print_line(text("The report is ", (out / "index.html").native()));
    return status;
  };
}

const Command kReport("report", "Merge shards, and make a site over backends and nights.",
                      "assay report history --out site", define_report);

}  // namespace
}  // namespace assay::cli
