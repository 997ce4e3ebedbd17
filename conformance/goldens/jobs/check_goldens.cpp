#include "conformance/goldens/jobs/check_goldens.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "conformance/comparison/bounded.h"
#include "conformance/goldens/case_files.h"
#include "conformance/goldens/jobs/refresh.h"
#include "conformance/goldens/json_cases/json_case.h"
#include "conformance/goldens/kept_bounds.h"
#include "conformance/json.h"
#include "conformance/runs/case_run.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"
#include "support/digest.h"

namespace assay {
namespace {

namespace fs = std::filesystem;

using Fault = std::optional<std::string>;

constexpr std::string_view kOpen = ": ONNX leaves the result unspecified";
constexpr std::string_view kOtherBits = ": recomputing it gives a different result";

// Comparisons speak of what a backend got and what was expected.
Fault reworded(const std::optional<Mismatch>& mismatch, std::string_view got, std::string_view expected) {
  if (!mismatch) return std::nullopt;
  return absl::StrReplaceAll(mismatch->message,
                             {{": got ", text(": ", got, " ")}, {", expected ", text(", ", expected, " ")}});
}

bool is_wholly_open(const Golden& golden) { return golden.is_unspecified() && golden.demands_no_values(); }

Fault judge_data_set(const Case& test, const std::vector<Value>& stored, const Golden& golden) {
  const std::vector<Value> ours = golden.output_values();
  const std::vector<ValueInfo>& declared = test.outline.outputs;
  if (!compare_outputs(ours, stored, declared, kEqual)) return std::nullopt;
  const Tolerance tolerance = choose_tolerance({}, test.settings, {});
  if (tolerance.rule == Tolerance::Rule::kBound)
    return reworded(judge_outputs(stored, golden.bounds, declared).mismatch, "stored", "computed");
  const std::optional<Mismatch> mismatch = compare_outputs(ours, stored, declared, tolerance);
  if (!mismatch || !golden.is_unspecified()) return reworded(mismatch, "computed", "stored");
  // Only the bounds know which elements are open.
  ModelBounds bounds = golden.bounds;
  for (Reading& reading : bounds.readings) {
    for (BoundedOutput& bound : reading.outputs) bound = widened_to(tolerance, bound);
  }
  return reworded(judge_outputs(stored, bounds, declared).mismatch, "stored", "computed");
}

// The format's rule, which unlike ONNX's lets integers differ too.
std::optional<Mismatch> compare_as_stated(const Tensor& stored, const Tensor& ours, const Tolerance& tolerance) {
  if (!is_numeric(stored.type()) || tolerance.atol + tolerance.rtol == 0) return compare(stored, ours, kEqual);
  const Array<const double> a = widen<double>(stored);
  const Array<const double> b = widen<double>(ours);
  const Array<double> excess(stored.shape());
  for (int64_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    const double error = std::fabs(a[i] - b[i]);
    excess[i] = std::isfinite(error) ? error / (tolerance.atol + tolerance.rtol * std::fabs(a[i])) : INFINITY;
  }
  return describe_excess(stored, ours, excess);
}

Fault judge_json_output(const StatedOutput& output, const Value& result, const BoundedOutput& bound,
                        bool is_partly_open) {
  const Tensor& stored = *output.stored;
  const auto is_nan = [](double value) { return std::isnan(value); };
  std::optional<Mismatch> mismatch;
  if (output.tolerance) mismatch = compare_as_stated(stored, output.restate(result), *output.tolerance);
  if (!output.tolerance || (mismatch && is_partly_open)) {
    mismatch = check_bound(converted(stored, result.element_type()),
                           output.tolerance ? widened_to(*output.tolerance, bound) : bound)
                   .mismatch;
  }
  if (!mismatch && !output.allow_nan && is_floating(stored.type()) &&
      std::ranges::any_of(widen<double>(stored), is_nan))
    return "it stores NaN, which matches nothing unless allowNaN is true";
  return reworded(mismatch, "stored", "computed");
}

// JSON keeps every bit but a NaN's.
bool is_stored_exactly(const Tensor& stored, const Tensor& ours) {
  if (!is_floating(stored.type())) return !compare(stored, ours, kEqual);
  return std::ranges::equal(widen<double>(stored), widen<double>(ours), [](double a, double b) {
    return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
  });
}

class Checker {
 public:
  explicit Checker(const GoldenOptions& options) : options_(options) {}

  CheckedGoldens check_all() {
    for (const Source& source : find_sources(options_.source, checked_.failures)) {
      require(source.kind != Source::Kind::kModel, source.path.native(),
              fs::exists(source.path)
                  ? ": a model file has no stored outputs: --check takes a suite or a JSON case file"
                  : ": there is no such file or folder");
      attempt([&] { source.kind == Source::Kind::kCase ? check_case(source) : check_json_file(source); });
    }
    return checked_;
  }

 private:
  template <class F>
  void attempt(const F& body) {
    const absl::Status status = guarded(body);
    options_.settings.throw_if_interrupted();
    if (!status.ok()) checked_.failures.push_back(status);
  }

  GoldenSettings settings_for(const std::optional<Provenance>& provenance) const {
    GoldenSettings settings = provenance ? provenance->settings : options_.settings;
    if (!provenance) settings.seed = options_.source.subject.seed;
    settings.load = options_.settings.load;
    settings.time_limit_seconds = options_.settings.time_limit_seconds;
    settings.interrupted = options_.settings.interrupted;
    return settings;
  }

  void check_hashes(const fs::path& folder, const Provenance& provenance) {
    checked_.hashed_files += std::ssize(provenance.hashes);
    for (const auto& [path, hash] : provenance.hashes) {
      const fs::path file = folder / path;
      if (!fs::is_regular_file(file)) {
        checked_.stale.push_back(text(file.native(), ": it is in provenance.json, but missing"));
      } else if (value_or_throw(sha256_of_file(file)) != hash) {
        checked_.stale.push_back(text(file.native(), ": its hash differs from the one in provenance.json"));
      }
    }
  }

  void check_bits(const Case& test, const std::vector<Golden>& goldens, const Provenance& provenance) {
    const fs::path& folder = test.folder.path;
    for (const auto& [path, content] : files_in_data_sets(test, goldens)) {
      if (provenance.kept.contains(path)) continue;
      // Bounds may change from release to release.
      if (absl::StrContains(path, "/input_") || absl::StrContains(path, "/bound_") || path.ends_with(kKeptBoundsFile))
        continue;
      const auto recorded = provenance.hashes.find(path);
      if (recorded == provenance.hashes.end()) {
        checked_.stale.push_back(text((folder / path).native(), ": it is not in provenance.json"));
      } else if (recorded->second != sha256(content)) {
        checked_.stale.push_back(text((folder / path).native(), kOtherBits));
      }
    }
  }

  void check_case(const Source& source) {
    const std::optional<Provenance> provenance = read_provenance(source.path);
    if (provenance) check_hashes(source.path, *provenance);
    const Case test = Case::open({source.name, source.group, source.path});
    if (test.settings.expect_error) return checked_.unjudged.push_back(source.place() + ": it expects an error");
    if (provenance && (provenance->hashes.contains("check.c") || provenance->hashes.contains("data_set_0.npz")))
      return checked_.unjudged.push_back(source.place() + ": only the hashes of an npz or C golden are checked");

    std::vector<Golden> goldens;
    for (const Subject& subject : subjects_of(test))
      goldens.push_back(compute_golden(subject, settings_for(provenance)));
    if (provenance) check_bits(test, goldens, *provenance);
    bool judged = false;
    for (size_t set = 0; set < goldens.size(); ++set) {
      const std::string place = source.path / test.data_sets[set].name;
      const std::vector<Value> stored = test.read_outputs(test.data_sets[set]);
      if (is_wholly_open(goldens[set])) {
        checked_.unjudged.push_back(text(place, kOpen));
        continue;
      }
      judged = true;
      const Fault fault = at_place(place, [&] { return judge_data_set(test, stored, goldens[set]); });
      if (fault) checked_.wrong.push_back(text(place, ": ", *fault));
    }
    checked_.cases += judged ? 1 : 0;
  }

  void check_json_file(const Source& source) {
    std::optional<Provenance> provenance = read_provenance(source.path.parent_path());
    if (provenance && !provenance->hashes.contains(source.path.filename())) provenance.reset();
    if (provenance) check_hashes(source.path.parent_path(), *provenance);
    for (const Source& test : split_json_files({source}))
      attempt([&] { at_place(test.place(), [&] { check_json_case(test, provenance); }); });
  }

  void check_json_case(const Source& source, const std::optional<Provenance>& provenance) {
    const JsonCase test = JsonCase::read(*source.file, source.index);
    const Golden golden = compute_golden(test.subject, settings_for(provenance));
    const std::string place = source.place();
    bool has_values = false;
    const bool may_judge = !test.has_own_fill && !is_wholly_open(golden);
    for (size_t k = 0; k < test.outputs.size(); ++k) {
      const StatedOutput& output = test.outputs[k];
      const Value& result = golden.outputs[k].second;
      const absl::StatusOr<Tensor> ours = guarded([&] { return output.restate(result); });
      if (!ours.ok() && may_judge && golden.bounds.outputs()[k].allowance.kind != Allowance::Kind::kAnything)
        checked_.wrong.push_back(text(place, ": ", ours.status().message()));
      has_values |= output.stored.has_value();
      if (!ours.ok() || !output.stored || test.has_own_fill) continue;
      const std::string key = text(place, ": outputs.", output.key);
      if (provenance && !is_stored_exactly(*output.stored, *ours)) checked_.stale.push_back(text(key, kOtherBits));
      const auto fault_under = [&](const Reading& reading) {
        return judge_json_output(output, result, reading.outputs[k], golden.is_unspecified());
      };
      const std::vector<Reading>& readings = golden.bounds.readings;
      if (may_judge &&
          std::ranges::all_of(readings, [&](const Reading& reading) { return fault_under(reading).has_value(); }))
        checked_.wrong.push_back(text(key, ": ", *fault_under(readings.front())));
    }
    if (has_values && may_judge) ++checked_.cases;
    if (has_values && !may_judge)
      checked_.unjudged.push_back(text(place, test.has_own_fill ? ": the formula of fillFloat32 is unknown" : kOpen));
  }

  const GoldenOptions& options_;
  CheckedGoldens checked_;
};

}  // namespace

std::string CheckedGoldens::json() const {
  Json failed = Json::array();
  for (const absl::Status& failure : failures) failed.push_back(std::string(failure.message()));
  return to_line({{"compared", cases}, {"failed", failed}, {"wrong", wrong}, {"stale", stale}, {"unjudged", unjudged}});
}

absl::StatusOr<CheckedGoldens> check_goldens(const GoldenOptions& options) {
  return guarded([&] { return Checker(options).check_all(); });
}

}  // namespace assay
