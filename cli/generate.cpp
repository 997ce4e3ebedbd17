#include "conformance/generation/generate.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/generation/graphs/graph_suite.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/parallel.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

Command::Action define_generate(Flags& flags) {
  static GenerateOptions options;
  static int threads = 0;
  static int graphs = 0;
  flags.option("--graphs", graphs, "N", "Write N cases of several nodes instead of the one-node cases.").at_least(1);
  flags.option("--op", options.ops, "NAME",
               "Only this operator, or this domain, such as com.microsoft; all by default.");
  flags.option("--seed", options.seed, "N",
               "The seed for the cases' values; 0 by default. Their names do not depend on it.");
  flags
      .option(
          "--rounds", options.rounds, "N",
          "Write more cases: each round after the first adds every kind of case in every element type; 1 by default.")
      .at_least(1);
  flags.option("--threads", threads, "N", "The number of threads; one for each core by default.").at_least(0);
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
      print_line(text("Wrote ", count_of(generated.graphs, "graph"), " to ", options.out.native(), ", with ",
                      generated.nodes, " nodes of ", generated.operators, " operators."));
      return kAllWell;
    }
    const Generated generated = value_or_throw(generate_suite(options));
    for (const std::string& line : generated.left_out) print_line(text("left out ", line));
    print_line(text("Wrote ", generated.cases, " cases to ", options.out.native(), ", for ", generated.covered_pairs,
                    " of ", generated.pairs, " pairs of operator version and type."));
    return kAllWell;
  };
}

const Command kGenerate("generate",
                        "Generate test cases for every operator version and element type, or graphs of several nodes.",
                        "assay generate --op Conv --op Resize --out generated", define_generate);

}  // namespace
}  // namespace assay::cli
