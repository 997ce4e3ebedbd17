#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/reports/site.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define(Flags& flags) {
  static std::vector<std::filesystem::path> sources;
  static std::filesystem::path out;
  flags.option("results", sources, "RESULTS...", "results.json files, or folders with them anywhere below.").required();
  add_out_flag(flags, out);

  return [] {
    ExitStatus status = kAllWell;
    for (const Results& latest : value_or_throw(write_site(sources, out))) {
      print_line(text(latest.backend, ", ", latest.label(), ": ", latest.headline()));
      if (!latest.findings().empty()) status = kFinding;
    }
    print_line(text("The report is ", (out / "index.html").native()));
    return status;
  };
}

const Command kReport("report", "Merge shards, and make a site over backends and nights.",
                      "assay report history --out site", define);

}  // namespace
}  // namespace assay::cli
