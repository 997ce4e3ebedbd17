#include "conformance/diagnosis/diff.h"

#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "conformance/comparison/model_bounds.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define(Flags& flags) {
  static DiffOptions options{.backend = {.backend = ""}};
  static std::string accumulator = "float32";
  flags.option("source", options.subject.path, "MODEL|CASE", "A model file, or a case's folder.").required();
  add_subject_flags(flags, options.subject);
  add_backend_flags(flags, options.backend);
  flags.option("--dump", options.dump, "DIR",
               "A folder of .pb or .npy files named after the model's values, in place of a backend.");
  add_accumulator_flag(flags, accumulator);
  add_out_flag(flags, options.out);

  return [] {
    require(options.dump.empty() != options.backend.backend.empty(), "give either --backend or --dump");
    require(options.dump.empty() || options.backend.settings.empty(), "--backend-option needs --backend");
    options.bounds = bound_settings_for(accumulator);
    const Diff diff = value_or_throw(run_diff(options));
    const auto name_of = [&](int position) {
      return std::ranges::find(diff.nodes, position, &NodeError::position)->node;
    };
    print_line(diff.verdict);
    for (const Fault& fault : diff.faults)
      print_line(text("  ", name_of(fault.positions.front()), ": ", fault.message, fault.pattern.empty() ? "" : "; ",
                      fault.pattern));
    if (diff.first_nonfinite)
      print_line(text("NaN or infinity first appears at ", name_of(*diff.first_nonfinite),
                      diff.reference_nonfinite_too ? ", as in the reference" : ""));
    print_line(text("The report is ", (options.out / "index.html").native()));
    return diff.is_clean() ? kAllWell : kFinding;
  };
}

const Command kDiff("diff", "Tell rounding from bugs, and name every faulty node of a model.",
                    "assay diff model.onnx --backend onnxruntime --dim batch=2", define);

}  // namespace
}  // namespace assay::cli
