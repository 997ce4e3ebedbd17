#include "conformance/suites/suite.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/suites/export.h"
#include "conformance/suites/suite_diff.h"
#include "interpreter/common/status.h"
#include "manifests/readers/read_manifest.h"

namespace assay::cli {
namespace {

Command::Action define_export(Flags& flags) {
  static ExportOptions options;
  flags.option("--python", options.python, "PATH", "The interpreter whose onnx package has the suite.");
  flags.option("--out", options.out, "DIR", "The folder to write it to.").required();
  flags.flag("--force", options.force, "Replace an earlier export.");

  return [] {
    catch_interrupts();
    options.interrupted = was_interrupted;
    export_suite(options);
    print_line(text("Wrote the ", find_cases({options.out}).size(), " cases of onnx ", suite_version(options.out),
                    " to ", options.out.native(), "."));
    return kAllWell;
  };
}

Command::Action define_suite_diff(Flags& flags) {
  static std::filesystem::path old_suite, new_suite, out;
  static std::vector<std::filesystem::path> files;
  static std::string dialect;
  flags.option("old", old_suite, "OLD", "The suite before the upgrade.").required();
  flags.option("new", new_suite, "NEW", "The suite after it.").required();
  flags.option("--manifest", files, "FILE", "Also report which entries of this skip list the upgrade affects.");
  flags.option("--dialect", dialect, "NAME", "The manifests' format; detected by default.").one_of(dialect_names());
  add_out_flag(flags, out);

  return [] {
    std::vector<Manifest> manifests;
    for (const std::filesystem::path& file : files) {
      manifests.push_back(value_or_throw(read_manifest(file, dialect)));
      for (const std::string& problem : describe_problems(manifests.back())) print_warning(problem);
    }
    const SuiteDiff diff = diff_suites(old_suite, new_suite, manifests);
    write_suite_diff(diff, out);
    for (const std::string& line : describe(diff)) print_line(line);
    return kAllWell;
  };
}

Command::Action define_list(Flags& flags) {
  static std::vector<std::filesystem::path> suites;
  flags.option("suites", suites, "SUITE...", "Folders with cases anywhere below.").required();

  return [] {
    for (const CaseFolder& test : find_cases(suites)) print_text(test.path.native() + "\n");
    return kAllWell;
  };
}

const Command kList("suite list", "Print the folder of each case in a suite.", "assay suite list my_suite",
                    define_list);
const Command kExport("suite export", "Write the official suite of an installed onnx package as files.",
                      "assay suite export --python .venv/bin/python --out suite-1.23", define_export);
const Command kSuiteDiff("suite diff",
                         "List the cases that were added, removed, renamed or changed between two suites.",
                         "assay suite diff suite-1.22 suite-1.23 --manifest skips.yaml", define_suite_diff);

}  // namespace
}  // namespace assay::cli
