#include "cli/shared_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/terminal.h"
#include "conformance/backends/launch.h"
#include "conformance/reports/site.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/parallel.h"
#include "support/folder_lock.h"

namespace assay::cli {
namespace {

std::pair<std::string, std::string> split_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  require(equals != std::string::npos && equals > 0, "write it as NAME=VALUE");
  return {assignment.substr(0, equals), assignment.substr(equals + 1)};
}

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

// The limit of one rule chooses that rule, since any other would pass over it.
void add_limit_flag(Flags& flags, const std::string& name, const std::string& help, const std::string& rule,
                    CompareOptions& compare, double& limit) {
  flags.each(name, "N", help, [rule, &compare, &limit](const std::string& given) {
    require(absl::SimpleAtod(given, &limit) && limit >= 0, "'", given, "' is not a number of at least 0");
    require(compare.rule.empty() || compare.rule == rule, "it has no effect when comparing by ", compare.rule);
    compare.rule = rule;
  });
}

}  // namespace

void add_out_flag(Flags& flags, std::filesystem::path& out) {
  out = kDefaultOut;
  flags.option("--out", out, "DIR", "Where to write; assay-out by default.");
}

void add_report_folder_flag(Flags& flags, std::filesystem::path& out) {
  add_out_flag(flags, out);
  flags.on_usage_error([](const std::optional<std::string>& given) {
    const std::filesystem::path folder = given.value_or(kDefaultOut);
    if (!std::filesystem::is_directory(folder)) return;
    const FolderLock lock(folder);
    withdraw_site(folder);
  });
}

void add_night_flag(Flags& flags, std::string& night) {
  flags.each("--night", "DATE", "The night that the run belongs to in a report; its start time by default.",
             [&](const std::string& given) {
               check_night(given);
               night = given;
             });
}

void add_shard_flag(Flags& flags, Shard& shard) {
  flags.each("--shard", "I/N", "Run the I-th of N equal parts, counting from 1.", [&](const std::string& given) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(given, absl::MaxSplits('/', 1));
    require(absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count),
            "write it as I/N, such as 1/4");
  });
}

void add_input_flags(Flags& flags, SubjectOptions& subject) {
  flags.each("--input", "NAME=FILE",
             "An input, as .pb or .npy; or FILE.npz, whose arrays feed the inputs of their names.",
             [&](const std::string& given) {
               const bool is_archive = absl::EndsWithIgnoreCase(given, ".npz") &&
                                       (!absl::StrContains(given, '=') || std::filesystem::exists(given));
               subject.inputs.emplace_back(is_archive ? std::pair(std::string(), given) : split_assignment(given));
             });
  flags.option("--seed", subject.seed, "N", "Fill the inputs that are not given with seeded random values.");
  flags.each("--dim", "NAME=SIZE", "The size of a symbolic dimension of a seeded input; 1 by default.",
             [&](const std::string& given) {
               const auto [name, size] = split_assignment(given);
               require(absl::SimpleAtoi(size, &subject.dimensions[name]) && subject.dimensions[name] >= 0, "'", size,
                       "' is not a size");
             });
}

void add_subject_flags(Flags& flags, SubjectOptions& subject) {
  add_input_flags(flags, subject);
  flags.option("--data-set", subject.data_set, "K", "Which of a case's data sets to use; 0 by default.").at_least(0);
}

void add_python_flags(Flags& flags, BackendOptions& backend) {
  flags.each("--backend-option", "KEY=VALUE",
             "For onnxruntime: provider, optimization_level or a configuration entry. For a Python module: device, or "
             "a keyword for prepare().",
             [&](const std::string& given) {
               const auto [key, value] = split_assignment(given);
               backend.settings[std::string(absl::StripAsciiWhitespace(key))] = absl::StripAsciiWhitespace(value);
             });
  flags.option("--python", backend.python, "PATH", "The Python interpreter that has the backend.");
}

void add_backend_flags(Flags& flags, BackendOptions& backend) {
  backend.interrupted = was_interrupted;
  flags.option("--backend", backend.backend, "B", text(kBackendForms, "."));
  add_python_flags(flags, backend);
  flags
      .option(
          "--timeout", backend.timeout_seconds, "S",
          text("Seconds that the backend has for one model; ", backend.timeout_seconds, " by default, 0 for no limit."))
      .at_least(0);
}

void add_manifest_flags(Flags& flags, ManifestOptions& options) {
  flags.option("--dialect", options.dialect, "NAME", "The manifest's dialect, where it is not recognised.");
  flags.option("--provider,--qualifier", options.providers, "NAME",
               "A provider section or backend qualifier that holds: DNNL, IE_CPU.");
  flags.option("--os", options.os, "NAME", "The system that the results come from; this one by default.");
}

void add_judge_flags(Flags& flags, JudgeOptions& judge) {
  flags.option("--manifest", judge.manifests, "FILE", "A skip list, in any dialect. Later ones win.");
  add_manifest_flags(flags, judge.manifest_options);
  flags.option("--baseline", judge.baseline, "RESULTS",
               "An earlier run to compare with, or a folder of shards or nights.");
  flags.flag("--strict", judge.strict,
             "Also fail if a listed test passes, an entry has expired or a case is unjudged.");
}

void add_accumulator_flag(Flags& flags, std::string& accumulator) {
  flags
      .option("--accumulator", accumulator, "TYPE",
              "The type in which the backend sums, for bounds; float32 by default.")
      .one_of({"float16", "bfloat16", "float32", "float64"});
}

void add_compare_flags(Flags& flags, CompareOptions& compare) {
  flags
      .option("--compare", compare.rule, "RULE",
              "onnx (rtol and atol), ulp, rms or bound; by default what the case asks for, else onnx.")
      .one_of({"onnx", "ulp", "rms", "bound"});
  add_accumulator_flag(flags, compare.accumulator);
  flags.option("--rtol", compare.rtol, "X", "Replaces each case's relative tolerance.").at_least(0);
  flags.option("--atol", compare.atol, "X", "Replaces each case's absolute tolerance.").at_least(0);
  // After --compare, since flags are taken in this order.
  add_limit_flag(flags, "--max-ulp", "Compare by ulp, with this limit; 4 by default.", "ulp", compare, compare.max_ulp);
  add_limit_flag(flags, "--rms-epsilons", "Compare by rms, with this limit in epsilons of the type; 80 by default.",
                 "rms", compare, compare.rms_epsilons);
}

void InterpreterFlags::add_to(Flags& flags) {
  flags.option("--precision", precision, "P", "declared rounds after each node; double only where the model asks.")
      .one_of({"declared", "double"});
  flags.flag("--strict-models", strict_models, "Refuse a model that bends a rule.");
  flags.option("--threads", threads, "N", "Threads for the kernels; one for each core by default.").at_least(0);
  add_memory_flag(flags);
  flags.option("--max-depth", max_depth, "N", "How deep subgraphs and functions may nest; 100 by default.").at_least(0);
}

void InterpreterFlags::add_memory_flag(Flags& flags) {
  flags.each("--max-memory", "SIZE", "The most that tensors may hold, such as 16G; the machine's memory by default.",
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
  run.precision = precision == "double" ? Precision::kDouble : Precision::kDeclared;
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
