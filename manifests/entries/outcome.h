#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace assay {

// What happened to a test. kUnjudged: the backend ran, and no output element carried a demand.
enum class Outcome { kPass, kMismatch, kRefused, kError, kCrash, kTimeout, kInvalid, kNotRun, kUnjudged };

// What an outcome means under the manifests.
enum class TestClass { kPassing, kFixed, kUnsupported, kDisabled, kRegression, kSkipped, kUnjudged };

// The spellings of results.json and of manifests: "not_run", "regression".
std::string_view to_string(Outcome outcome);
std::string_view to_string(TestClass test_class);
std::optional<Outcome> parse_outcome(std::string_view text);
std::optional<TestClass> parse_test_class(std::string_view text);

// Whether the outcome is a pass or a failure.
inline bool is_judged(Outcome outcome) { return outcome != Outcome::kNotRun && outcome != Outcome::kUnjudged; }
inline bool is_failure(Outcome outcome) { return is_judged(outcome) && outcome != Outcome::kPass; }

// Other test frameworks have no such outcome as kUnjudged, so a test gives it as a skip whose reason begins "unjudged".
Outcome outcome_of_skip(std::string_view reason);

// All that the manifest layer knows of a test. Results imported from another tool may have only a name.
struct TestFacts {
  std::string name;                // "test_abs"
  std::string group;               // the folder above a case ("node"), or the class or fixture of an imported test
  std::vector<std::string> ops;    // "Conv"; with its domain outside the default one: "ai.onnx.ml.Scaler"
  std::vector<std::string> types;  // element types, as numpy and ml_dtypes spell them: "float32", "float8_e4m3fn"
  int opset = 0;                   // of the default domain; 0 where unknown
};

}  // namespace assay
