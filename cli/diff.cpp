#include "conformance/diagnosis/diff.h"

#include "cli/interpreter_flags.h"
#include "cli/shared_flags.h"
#include "cli/terminal.h"
#include "cli/verdict_folder.h"
#include "conformance/comparison/model_bounds.h"
#include "conformance/diagnosis/diff_text.h"
#include "interpreter/common/status.h"

namespace assay::cli {
namespace {

Command::Action define_diff(Flags& flags) {
  static DiffOptions options{.backend = {.backend = ""}};
  static std::string accumulator = "float32";
  static int data_set = -1;
  static InterpreterFlags interpreter;
  flags.option("source", options.subject.path, "MODEL|CASE", "A model file, or a case's folder.").required();
  add_input_flags(flags, options.subject);
  flags.option("--data-set", data_set, "K", "Which of a case's data sets to use; all of them by default.").at_least(0);
  add_backend_flags(flags, options.backend);
  flags.option("--dump", options.dump, "DIR",
               "Instead of running a backend, check this folder of .pb or .npy files, which are named after the "
               "model's values.");
  flags.option("--against", options.against, "OTHER",
               "Instead of running a backend, check this optimized, converted or quantized version of the model.");
  add_accumulator_flag(flags, accumulator);
  interpreter.add_memory_flag(flags);
  const auto clear_verdict = add_verdict_folder_flag(flags, options.out, "diff.json");

  return [clear_verdict] {
    clear_verdict();
    const std::array given = {!options.backend.backend.empty(), !options.dump.empty(), !options.against.empty()};
    require(std::ranges::count(given, true) == 1, "give either --backend or --dump or --against");
    require(given[0] || options.backend.settings.empty(), "--backend-option needs --backend");
    interpreter.apply_memory_limit();
    options.subject.data_set = std::max(data_set, 0);
    options.subject.every_data_set = data_set < 0;
    options.bounds = bound_settings_for(accumulator);
    const Diff diff = value_or_throw(run_diff(options));
    print_line(diff.verdict);
    for (const std::string& line : details_of(diff)) print_line(line);
    print_line(text("The report is ", (options.out / "index.html").native()));
    return diff.is_clean() ? kAllWell : kFinding;
  };
}

const Command kDiff("diff", "Find the nodes of a model whose error is larger than rounding explains.",
                    "assay diff model.onnx --backend onnxruntime --dim batch=2", define_diff);

}  // namespace
}  // namespace assay::cli
