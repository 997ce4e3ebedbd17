#include "cli/terminal.h"
#include "conformance/generation/coverage.h"
#include "interpreter/common/status.h"
#include "interpreter/operator_table.h"

namespace assay::cli {
namespace {

Command::Action define_ops(Flags& flags) {
  static std::vector<std::filesystem::path> suites;
  static bool newer_too = false;
  static bool vendors_too = false;
  flags.option("--coverage", suites, "SUITE", "Show instead which operator versions and types this suite uses.");
  flags.flag("--newer", newer_too, "With --coverage, count the operator versions that came after ONNX 1.22 too.");
  flags.flag("--vendor", vendors_too, "With --coverage, count onnxruntime's own operators too.");

  return [] {
    print_text(suites.empty() ? to_markdown(operator_table())
                              : value_or_throw(coverage_table(suites, newer_too, vendors_too)));
    return kAllWell;
  };
}

const Command kOps("ops", "List the operators and versions that the interpreter runs.",
                   "assay ops --coverage generated", define_ops);

}  // namespace
}  // namespace assay::cli
