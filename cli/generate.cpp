#include "conformance/generation/generate.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/generation/graphs/graph_suite.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::cli {
namespace {

Command::Action define_generate(Flags& flags) {
  static GenerateOptions options;
  static int threads = 0;
  static int graphs = 0;
  flags.option("--graphs", graphs, "N", "Write N cases of several nodes in place of the one-node cases.").at_least(1);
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
    if (graphs > 0) {
      const GeneratedGraphs generated = value_or_throw(generate_graphs(options, graphs));
      print_line(text("Wrote ", generated.graphs, " graphs to ", options.out.native(), ", with ", generated.nodes,
                      " nodes of ", generated.operators, " operators."));
      return kAllWell;
    }
    const Generated generated = value_or_throw(generate_suite(options));
    for (const std::string& line : generated.left_out) print_line(text("left out ", line));
    print_line(text("Wrote ", generated.cases, " cases to ", options.out.native(), ", for ", generated.covered_pairs,
                    " of ", generated.pairs, " pairs of operator version and type."));
    return kAllWell;
  };
}

const Command kGenerate("generate", "Write seeded cases: for every operator version and type, or graphs.",
                        "assay generate --op Conv --op Resize --out generated", define_generate);

}  // namespace
}  // namespace assay::cli
