#include "cli/interpreter_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "conformance/precision.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::cli {
namespace {

// "512M", "16GiB"; plain numbers are bytes.
int64_t parse_size(const std::string& given) {
  const std::string size = absl::AsciiStrToUpper(given);
  const size_t unit_at = std::min(size.find_first_not_of("0123456789. "), size.size());
  const std::string unit = size.substr(unit_at);
  const size_t power = unit.empty() ? 0 : std::string_view("BKMGT").find(unit[0]);
  double number = 0;
  const bool known_unit =
      power != std::string_view::npos && (unit.size() <= 1 || unit.substr(1) == "B" || unit.substr(1) == "IB");
  require(absl::SimpleAtod(size.substr(0, unit_at), &number) && known_unit, "write a size such as 512M or 16G");
  return static_cast<int64_t>(std::min(number * static_cast<double>(int64_t{1} << (10 * power)), 0x1p62));
}

}  // namespace

void InterpreterFlags::add_to(Flags& flags) {
  flags
      .option("--precision", precision, "P",
              "declared (the default) rounds each node's outputs to their declared types; double rounds only the "
              "model's outputs and explicit conversions such as Cast.")
      .one_of({"declared", "double"});
  flags.flag("--strict-models", strict_models,
             "Reject a model that violates the specification, instead of running it with a note.");
  flags.option("--threads", threads, "N", "Threads for the kernels; one for each core by default.").at_least(0);
  add_memory_flag(flags);
  flags.option("--max-depth", max_depth, "N", "How deep subgraphs and functions may nest; 100 by default.").at_least(0);
}

void InterpreterFlags::add_memory_flag(Flags& flags) {
  flags.each("--max-memory", "SIZE", "The memory limit for tensors, such as 16G; the machine's memory by default.",
             [this](const std::string& given) {
               parse_size(given);  // so that a slip is a usage error
               max_memory = given;
             });
}

void InterpreterFlags::apply_memory_limit() const {
  if (!max_memory.empty()) set_memory_limit(parse_size(max_memory));
}

void InterpreterFlags::apply(LoadOptions& load, RunOptions& run) const {
  set_thread_count(threads);
  apply_memory_limit();
  load.strict = strict_models;
  load.max_depth = max_depth;
  run.precision = parse_precision(precision);
}

std::vector<std::string> InterpreterFlags::words() const {
  const InterpreterFlags defaults;
  std::vector<std::string> words;
  if (precision != defaults.precision) words.push_back("--precision=" + precision);
  if (strict_models) words.emplace_back("--strict-models");
  if (threads != defaults.threads) words.push_back(text("--threads=", threads));
  if (!max_memory.empty()) words.push_back(text("--max-memory=", parse_size(max_memory)));
  if (max_depth != defaults.max_depth) words.push_back(text("--max-depth=", max_depth));
  return words;
}

}  // namespace assay::cli
