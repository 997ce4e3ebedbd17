#include "cli/evidence_flags.h"
#include "cli/terminal.h"
#include "conformance/results/facts.h"
#include "interpreter/common/status.h"
#include "manifests/triage/triage.h"
#include "support/files.h"
#include "support/own_files.h"

namespace assay::cli {
namespace {

// A manifest goes to standard output, or to a file.
struct Destination {
  void add_to(Flags& flags) {
    flags.option("--out", file, "FILE", "Where to write; standard output by default.");
    flags.flag("--force", force, "Replace the file, if assay wrote it and it has not been edited.");
  }

  void check() const {
    if (file.empty() || force || !std::filesystem::exists(file)) return;
    throw_if_error(check_may_replace(file));
    invalid(file.native(), " exists: add --force to replace it");
  }

  ExitStatus write(const std::string& manifest) const {
    check();
    if (file.empty()) print_text(manifest);
    // The first release left its lists unsigned.
    const bool is_there = std::filesystem::is_regular_file(file) && read_file(file).value_or("") == manifest;
    if (!file.empty() && !is_there) throw_if_error(write_own_files({{file, signed_text(manifest)}}));
    return kAllWell;
  }

  std::filesystem::path file;
  bool force = false;
};

Command::Action define_init(Flags& flags) {
  static EvidenceOptions evidence;
  static Destination destination;
  flags.option("run", evidence.results, "RESULTS", "The same as --results.");
  add_evidence_flags(flags, evidence);
  destination.add_to(flags);
  return [] {
    settle_evidence_flags(evidence);
    require(evidence.is_live() || !evidence.results.empty(), "give --results or --backend");
    destination.check();  // before a long run
    const TestEvidence gathered = value_or_throw(gather_evidence(evidence));
    return destination.write(initial_manifest(gathered.records, gathered.is_of_hunt));
  };
}

Command::Action define_convert(Flags& flags) {
  static std::filesystem::path file;
  static std::string dialect;
  static Destination destination;
  flags.option("manifest", file, "MANIFEST", "A skip list in any supported format.").required();
  flags.option("--dialect", dialect, "NAME", "The list's format; detected by default.");
  destination.add_to(flags);
  return [] {
    const Conversion conversion = value_or_throw(convert_manifest(file, dialect));
    std::ranges::for_each(conversion.warnings, print_warning);
    return destination.write(conversion.text);
  };
}

Command::Action define_explain(Flags& flags) {
  static std::string name;
  static std::vector<std::filesystem::path> files;
  static std::vector<std::filesystem::path> suites;
  static ManifestOptions options;
  flags.option("test", name, "TEST", "A test's name.").required();
  flags
      .option("--manifest", files, "FILE",
              "A skip list in any supported format. If several are given, later ones take precedence.")
      .required();
  add_manifest_flags(flags, options);
  flags.option("--backend", options.backend, "NAME", "The backend's name; reference by default.");
  flags.option("--suite", suites, "SUITE",
               "Where to find the test's operators and types; the official suite by default.");
  return [] {
    const Explanation explanation = value_or_throw(explain_test(files, facts_of_test(name, suites), options));
    std::ranges::for_each(explanation.warnings, print_warning);
    print_text(explanation.text);
    return kAllWell;
  };
}

const Command kInit("manifest init", "Write a manifest that lists a run's failures, with their reasons.",
                    "assay manifest init --backend onnxruntime --out skips.yaml", define_init);
const Command kConvert("manifest convert", "Convert another project's skip list to assay's format.",
                       "assay manifest convert unit_test.manifest --out skips.yaml", define_convert);
const Command kExplain("manifest explain", "Show which manifest entries match a test, and which of them applies.",
                       "assay manifest explain test_det_2d --manifest skips.yaml", define_explain);

}  // namespace
}  // namespace assay::cli
