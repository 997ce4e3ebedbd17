#include "cli/shared_flags.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "cli/terminal.h"
#include "conformance/backends/launch.h"
#include "conformance/reports/site.h"
#include "support/folder_lock.h"

namespace assay::cli {
namespace {

std::pair<std::string, std::string> split_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  require(equals != std::string::npos && equals > 0, "write it as NAME=VALUE");
  return {assignment.substr(0, equals), assignment.substr(equals + 1)};
}

// A limit belongs to one rule of comparison, and any other rule would ignore it.
double parse_limit(const std::string& given, std::string_view rule, const CompareOptions& compare) {
  double limit = 0;
  require(absl::SimpleAtod(given, &limit) && limit >= 0, "'", given, "' is not a number of at least 0");
  require(compare.rule.empty() || compare.rule == rule, "it has no effect when comparing by ", compare.rule,
          "; it applies only to --compare ", rule);
  return limit;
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
  flags.each("--night", "DATE",
             "The date (YYYY-MM-DD) under which `assay report` files the run; its start time by default.",
             [&](const std::string& given) {
               check_night(given);
               night = given;
             });
}

void add_jobs_flag(Flags& flags, int& jobs) {
  flags.option("--jobs", jobs, "N", "The number of workers to run at once; one for each core by default.").at_least(0);
}

void add_shard_flag(Flags& flags, Shard& shard) {
  flags.each("--shard", "I/N", "Run the I-th of N equal parts, counting from 1.", [&](const std::string& given) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(given, absl::MaxSplits('/', 1));
    require(absl::SimpleAtoi(parts.first, &shard.index) && absl::SimpleAtoi(parts.second, &shard.count),
            "write it as I/N, such as 1/4");
  });
}

void add_input_flags(Flags& flags, SubjectOptions& subject) {
  flags.each(
      "--input", "NAME=FILE", "An input, as .pb or .npy; or FILE.npz, whose arrays feed the inputs of their names.",
      [&](const std::string& given) {
        const bool is_archive = absl::EndsWithIgnoreCase(given, ".npz") &&
                                (!absl::StrContains(given, '=') || std::filesystem::exists(given));
        const auto [name, file] = is_archive ? std::pair(std::string(), given) : split_assignment(given);
        if (!is_archive && std::ranges::any_of(subject.inputs, [&](const auto& input) { return input.first == name; }))
          print_warning(
              text("--input ", name, " is given again, so ", file,
                   " replaces the earlier file; for several sets of inputs, use a case with several data sets"));
        subject.inputs.emplace_back(name, file);
      });
  flags.option("--seed", subject.seed, "N", "Fill the inputs that are not given with seeded random values.");
  flags.each("--dim", "NAME=SIZE", "The size of a symbolic dimension of a seeded input; 1 by default.",
             [&](const std::string& given) {
               const auto [name, size] = split_assignment(given);
               require(absl::SimpleAtoi(size, &subject.dimensions[name]) && subject.dimensions[name] >= 0, "'", size,
                       "' is not a size");
             });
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
      .option("--timeout", backend.timeout_seconds, "S",
              text("The backend's time limit in seconds for one model; ", backend.timeout_seconds,
                   " by default, 0 for no limit."))
      .at_least(0);
}

void add_manifest_flags(Flags& flags, ManifestOptions& options) {
  flags.option("--dialect", options.dialect, "NAME", "The manifest's format; detected by default.");
  flags.option("--provider,--qualifier", options.providers, "NAME",
               "Also apply the manifest entries for this provider or backend, such as DNNL or IE_CPU.");
  flags.option("--os", options.os, "NAME", "The operating system that the results come from; linux by default.");
}

void add_judge_flags(Flags& flags, JudgeOptions& judge) {
  flags.option("--manifest", judge.manifests, "FILE",
               "A skip list in any supported format. If several are given, later ones take precedence.");
  add_manifest_flags(flags, judge.manifest_options);
  flags.option("--baseline", judge.baseline, "RESULTS",
               "An earlier run to compare with, or a folder of shards or nights.");
  flags.flag("--strict", judge.strict,
             "Also fail if a listed test passes, an entry has expired or a case is unjudged.");
}

void add_accumulator_flag(Flags& flags, std::string& accumulator) {
  flags
      .option("--accumulator", accumulator, "TYPE",
              "The type in which the backend accumulates sums, which error bounds allow for; float32 by default.")
      .one_of({"float16", "bfloat16", "float32", "float64"});
}

void add_compare_flags(Flags& flags, CompareOptions& compare) {
  flags
      .option("--compare", compare.rule, "RULE",
              "How to compare outputs: onnx (rtol and atol), ulp, rms or bound. The default is the case's own rule, or "
              "else onnx.")
      .one_of({"onnx", "ulp", "rms", "bound"});
  add_accumulator_flag(flags, compare.accumulator);
  // Flags are taken in this order, so each sees the rule that those above it have chosen.
  flags.each("--max-ulp", "N", "Compare by ULP, and allow this many; 4 by default.", [&](const std::string& given) {
    compare.max_ulp = parse_limit(given, "ulp", compare);
    compare.rule = "ulp";
  });
  flags.each("--rms-epsilons", "N", "Compare by RMS error, and allow this many epsilons of the type; 80 by default.",
             [&](const std::string& given) {
               compare.rms_epsilons = parse_limit(given, "rms", compare);
               compare.rule = "rms";
             });
  flags.each("--rtol", "X", "The relative tolerance, instead of each case's own.",
             [&](const std::string& given) { compare.rtol = parse_limit(given, "onnx", compare); });
  flags.each("--atol", "X", "The absolute tolerance, instead of each case's own.",
             [&](const std::string& given) { compare.atol = parse_limit(given, "onnx", compare); });
}

}  // namespace assay::cli
