#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/reports/site.h"
#include "conformance/reports/terminal_report.h"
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
    const std::vector<Results> runs = value_or_throw(write_site(sources, out));
    if (runs.size() == 1) std::ranges::for_each(terminal_report(runs.front(), out), print_line);
    for (const Results& latest : runs) {
      print_line(text(latest.backend, options_note(latest.backend_options), latest.filters.empty() ? "" : " (filtered)",
                      ", ", latest.label(), ": ", latest.headline()));
      if (!latest.findings().empty()) status = kFinding;
    }
    print_line(text("The report is ", (out / "index.html").native()));
    return status;
  };
}

const Command kReport("report", "Merge shards, and write an HTML report that covers several backends and nights.",
                      "assay report history --out site", define_report);

}  // namespace
}  // namespace assay::cli
