#include "conformance/diagnosis/reduce.h"

#include <onnx/defs/printer.h>

#include "absl/strings/str_format.h"
#include "conformance/goldens/case_files.h"
#include "conformance/results/results.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr int64_t kMostElementsShown = 256;

std::string show_values(const NamedValues& values) {
  std::string shown;
  for (const auto& [name, value] : values) {
    shown += text(name, ": ", value);
    if (value.kind() == ValueKind::kTensor && is_numeric(value.element_type())) {
      const Tensor& tensor = value.tensor();
      for (int64_t i = 0; i < std::min(tensor.size(), kMostElementsShown); ++i) {
        shown += text(
            i == 0 ? " = " : ", ",
            is_floating(tensor.type())
                ? absl::StrFormat("%.*g", tensor.type() == ElementType::kFloat64 ? 17 : 9, element<double>(tensor, i))
            : is_signed(tensor.type()) ? text(element<int64_t>(tensor, i))
                                       : text(element<uint64_t>(tensor, i)));
      }
      if (tensor.size() > kMostElementsShown) shown += ", ...";
    }
    shown += "\n";
  }
  return shown;
}

// Indented, which no text inside can end.
std::string code_block(std::string_view code) {
  std::string block = "    ";
  for (const char c : code) block += c == '\n' || c == '\r' ? "\n    " : std::string(1, c);
  return block.substr(0, block.find_last_not_of(" \n") + 1) + "\n";
}

Reduced reduce_and_write(const ReduceOptions& options) {
  const std::filesystem::path folder = case_folder_at(options.out).path;
  const bool replace = options.force || (std::filesystem::is_directory(folder) && std::filesystem::is_empty(folder));
  const Subject subject = Subject::open(options.subject);
  std::error_code absent;
  require(!std::filesystem::equivalent(subject.folder(), folder, absent), options.out.native(),
          " holds the model that is to be reduced: choose another --out");
  check_may_write(folder, replace);
  Worker worker(options.backend);
  const std::optional<Reduction> reduction = reduce_on_backend(subject, worker, options.search);
  const Greeting& backend = worker.greeting();
  require(reduction.has_value(), backend.name, " runs it within rounding, so there is nothing to reduce");

  const Subject& best = reduction->subject;
  Reduced reduced{*reduction};
  const GoldenSettings settings{.bounds = options.search.bounds};
  const Golden golden = compute_golden(best, settings);
  for (const auto& [name, value] : golden.inputs)
    reduced.input_elements += value.kind() == ValueKind::kTensor ? value.tensor().size() : 0;
  for (const auto& proto : best.model->graph().initializer())
    reduced.input_elements += element_count(Shape(proto.dims().begin(), proto.dims().end()));

  FileSet files = case_files(best, {golden}, settings);
  files["model.txt"] = reduced.input_elements <= 100 * kMostElementsShown ? onnx::ProtoToString(*best.model) + "\n"
                                                                          : "The model is too large to show as text.\n";
  files["report.md"] = text("The failure:\n\n",
                            code_block(text(backend.name, " ", backend.version, options_note(options.backend.settings),
                                            ": ", to_string(reduction->outcome), ": ", reduction->message)),
                            "\nThe model:\n\n", code_block(files["model.txt"]), "\nIts inputs:\n\n",
                            code_block(show_values(golden.inputs)), "\nThe expected outputs:\n\n",
                            code_block(show_values(golden.outputs)));
  write_case_folder(folder, files, replace);
  return reduced;
}

}  // namespace

absl::StatusOr<Reduced> reduce_failure(const ReduceOptions& options) {
  return guarded([&] { return reduce_and_write(options); });
}

}  // namespace assay
