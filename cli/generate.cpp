#include "conformance/generation/generate.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::cli {
namespace {

Command::Action define(Flags& flags) {
  static GenerateOptions options;
  static int threads = 0;
  flags.option("--op", options.ops, "NAME",
               "Only this operator, or this domain, such as com.microsoft; all by default.");
  flags.option("--seed", options.seed, "N", "Changes the values, not the names; 0 by default.");
  flags.option("--rounds", options.rounds, "N", "Each round after the first adds every flavour in every type.")
      .at_least(1);
  flags.option("--threads", threads, "N", "One for each core by default.").at_least(0);
  flags.flag("--newer", options.newer_too, "Include the operator versions that came after ONNX 1.22.");
  flags.flag("--vendor", options.vendors_too, "Include onnxruntime's own operators, those of com.microsoft.");
  flags.flag("--force", options.force, "Replace cases that exist.");
  add_out_flag(flags, options.out);

  return [] {
    set_thread_count(threads);
    catch_interrupts();
    options.interrupted = was_interrupted;
    const Generated generated = value_or_throw(generate_suite(options));
    for (const std::string& line : generated.left_out) print_line(text("left out ", line));
    print_line(text("Wrote ", generated.cases, " cases to ", options.out.native(), ", for ", generated.covered_pairs,
                    " of ", generated.pairs, " pairs of operator version and type."));
    return kAllWell;
  };
}

const Command kGenerate("generate", "Write seeded one-node cases for every operator version and type.",
                        "assay generate --op Conv --op Resize --out generated", define);

}  // namespace
}  // namespace assay::cli
