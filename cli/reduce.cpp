#include "conformance/diagnosis/reduce.h"

#include <climits>

#include "cli/reply.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/comparison/model_bounds.h"
#include "interpreter/common/status.h"
#include "support/wording.h"

namespace assay::cli {
namespace {

Command::Action define_reduce(Flags& flags) {
  static ReduceOptions options;
  static std::string accumulator = "float32";
  static std::optional<uint64_t> data_set;
  options.subject.seed = 0;
  options.backend.backend.clear();
  options.out = "reduced";
  flags.option("source", options.subject.path, "MODEL|CASE", "A model file, or a case's folder.").required();
  add_input_flags(flags, options.subject);
  flags.option("--data-set", data_set, "K", "Use only this one of a case's data sets; all of them by default.");
  add_backend_flags(flags, options.backend);
  add_accumulator_flag(flags, accumulator);
  flags
      .option("--budget", options.search.budget_seconds, "S",
              "How many seconds to search before writing the smallest case so far; 100 by default.")
      .at_least(0);
  flags.flag("--force", options.force, "Replace a case that exists.");
  flags.option("--out", options.out, "DIR", "The folder for the reduced case; `reduced` by default.");

  return [] {
    require(!options.backend.backend.empty(), "--backend is required");
    catch_interrupts();
    options.subject.every_data_set = !data_set;
    options.subject.data_set = static_cast<int>(std::min<uint64_t>(data_set.value_or(0), INT_MAX));
    options.search.bounds = bound_settings_for(accumulator);
    const Reduced reduced = value_or_throw(reduce_failure(options));
    reply(reduced.json());
    const auto& [reduction, input_elements] = reduced;
    print_line(text("Reduced to ", count_of(reduction.specimen.node_count(), "node"), " and ",
                    count_of(input_elements, "input element"), " in ", count_of(reduction.trials, "trial"),
                    reduction.was_stopped ? " (stopped early)" : "", ": ", to_string(reduction.outcome()), ": ",
                    reduction.message()));
    if (!reduction.specimen.earlier.empty())
      print_line(text("The fault needs ", reduction.specimen.set_count(), " data sets on one prepared model."));
    print_line(text("Wrote the case to ", (options.out / "").native(),
                    "; its report.md is ready to paste into a bug report."));
    return kAllWell;
  };
}

const Command kReduce("reduce", "Shrink a model on which a backend fails to a small case that still fails.",
                      "assay reduce model.onnx --backend onnxruntime --out small_case", define_reduce);

}  // namespace
}  // namespace assay::cli
