#include "conformance/diagnosis/reduce.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/comparison/model_bounds.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define(Flags& flags) {
  static ReduceOptions options{.subject = {.seed = 0}, .backend = {.backend = ""}, .out = "reduced"};
  static std::string accumulator = "float32";
  flags.option("source", options.subject.path, "MODEL|CASE", "A model file, or a case's folder.").required();
  add_subject_flags(flags, options.subject);
  add_backend_flags(flags, options.backend);
  add_accumulator_flag(flags, accumulator);
  flags
      .option("--budget", options.search.budget_seconds, "S",
              "Seconds to search, after which the best so far is written; 100 by default.")
      .at_least(0);
  flags.flag("--force", options.force, "Replace a case that exists.");
  flags.option("--out", options.out, "DIR", "The case to write; reduced by default.");

  return [] {
    require(!options.backend.backend.empty(), "--backend is required");
    catch_interrupts();
    options.search.bounds = bound_settings_for(accumulator);
    const auto [reduction, input_elements] = value_or_throw(reduce_failure(options));
    const int nodes = reduction.node_count();
    print_line(text("Reduced to ", nodes, nodes == 1 ? " node" : " nodes", " and ", input_elements,
                    " input elements in ", reduction.trials, " trials",
                    reduction.was_stopped ? ", until it was stopped" : "", ": ", to_string(reduction.outcome), ": ",
                    reduction.message));
    print_line(text("The case is ", options.out.native(), "; its report.md is ready to paste."));
    return kAllWell;
  };
}

const Command kReduce("reduce", "Cut a backend's failure down to a small case.",
                      "assay reduce model.onnx --backend onnxruntime --out small_case", define);

}  // namespace
}  // namespace assay::cli
