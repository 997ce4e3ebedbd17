#include "conformance/diagnosis/standalone_script.h"

#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "conformance/backends/adapters.h"
#include "conformance/json.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

constexpr int64_t kMostElementsInlined = 256;

// A JSON string is a Python one too.
std::string literal(std::string_view word) { return to_line(word); }

std::string python_value(const std::string& word) {
  if (word == "true" || word == "True") return "True";
  if (word == "false" || word == "False") return "False";
  return Json::accept(word) ? text("__import__(\"json\").loads(", literal(word), ")") : literal(word);
}

std::string keywords(const BackendOptions& backend) {
  std::string listed;
  for (const auto& [key, value] : backend.settings)
    listed += text(", **{", literal(key), ": ", python_value(value), "}");
  return listed;
}

std::string imported(const std::string& module) {
  if (!module.ends_with(".py")) return text("__import__(\"importlib\").import_module(", literal(module), ").__dict__");
  return text("__import__(\"runpy\").run_path(", literal(std::filesystem::absolute(module).native()), ")");
}

// Python that defines `run`, from a dict of inputs to a list of outputs. Empty for a backend that only assay can start.
std::string runner(const BackendOptions& options) {
  constexpr std::string_view kEvaluate =
      "run = lambda feeds: onnx.reference.ReferenceEvaluator(model).run(None, feeds)\n";
  constexpr std::string_view kRunPrepared = "run = lambda feeds: prepared.run(list(feeds.values()))\n";
  std::string_view backend = options.backend;
  if (backend == "onnxruntime" && options.settings.empty()) {
    return "import onnxruntime\n\nsession = onnxruntime.InferenceSession(model.SerializeToString(), "
           "providers=[\"CPUExecutionProvider\"])\nrun = lambda feeds: session.run(None, feeds)\n";
  }
  if (backend == "onnx.reference") return text("import onnx.reference\n\n", kEvaluate);
  if (const std::string_view adapter = adapter_source(backend); !adapter.empty() && options.settings.empty())
    return text(adapter.substr(adapter.find("\n\n") + 2), "\n\nprepared = prepare(model)\n", kRunPrepared);
  if (absl::ConsumePrefix(&backend, "python:")) {
    return text("prepared = ", imported(std::string(backend)), "[\"prepare\"](model", keywords(options), ")\n",
                kRunPrepared);
  }
  if (!absl::ConsumePrefix(&backend, "transform:") || transform_source(backend).empty()) return "";
  std::string_view function = transform_source(backend);
  function = function.substr(function.find(text("def ", backend, "(")));
  return text("import importlib\nfrom typing import Any\n\nimport onnx.reference\n\n",
              absl::StripTrailingAsciiWhitespace(function.substr(0, function.find("\n\n\n"))), "\n\nmodel = ", backend,
              "(model", keywords(options), ")\nonnx.checker.check_model(model, full_check=True)\n", kEvaluate);
}

std::string through_assay(const BackendOptions& backend) {
  std::vector<std::string> flags = {literal("--backend"), literal(backend.backend)};
  for (const auto& [key, value] : backend.settings)
    flags.push_back(literal(text("--backend-option=", key, "=", value)));
  if (!backend.python.empty()) flags.push_back(literal("--python=" + backend.python));
  return text("import pathlib\nimport subprocess\nimport sys\n\ncase = pathlib.Path(__file__).parent\n",
              "sys.exit(subprocess.call([\"assay\", \"test\", case, ", absl::StrJoin(flags, ", "), "]))\n");
}

bool is_numpy_type(ElementType type) {
  return is_numeric(type) && !absl::StrContains(info(type).name, "_") && type != ElementType::kBfloat16 &&
         !info(type).name.ends_with("int4") && !info(type).name.ends_with("int2");
}

class ScriptWriter {
 public:
  std::string model(const ModelText& model) {
    const bool is_plain = std::ranges::all_of(model.source, [](char c) { return c == '\n' || absl::ascii_isprint(c); });
    if (model.is_exact && is_plain && !absl::StrContains(model.source, "'''"))
      return text("onnx.parser.parse_model(r'''\n", model.source, "''')");
    reads_files_ = true;
    return "onnx.load(case / \"model.onnx\")";
  }

  std::string value(const Tensor& tensor, size_t set, std::string_view stem, size_t position) {
    if (is_numpy_type(tensor.type()) && tensor.size() <= kMostElementsInlined) {
      const std::string elements = list_elements(tensor, kMostElementsInlined);
      return text("np.array([", elements, "], \"", info(tensor.type()).name, "\").reshape([",
                  absl::StrJoin(tensor.shape(), ", "), "])");
    }
    reads_files_ = true;
    return text("onnx.numpy_helper.to_array(onnx.load_tensor(case / \"test_data_set_", set, "/", stem, "_", position,
                ".pb\"))");
  }

  std::string opening() const {
    return text("import numpy as np\nimport onnx\nfrom numpy import inf, nan\n\n",
                reads_files_ ? "case = __import__(\"pathlib\").Path(__file__).parent\n" : "");
  }

 private:
  bool reads_files_ = false;
};

}  // namespace

std::string list_elements(const Tensor& tensor, int64_t limit) {
  std::string listed;
  for (int64_t i = 0; i < std::min(tensor.size(), limit); ++i) {
    if (i > 0) listed += ", ";
    if (!is_floating(tensor.type())) {
      listed += is_signed(tensor.type()) ? text(element<int64_t>(tensor, i)) : text(element<uint64_t>(tensor, i));
      continue;
    }
    const auto x = element<double>(tensor, i);
    char digits[32];
    const char* end = tensor.type() == ElementType::kFloat64
                          ? std::to_chars(digits, std::end(digits), x).ptr
                          : std::to_chars(digits, std::end(digits), static_cast<float>(x)).ptr;
    const std::string_view shown(digits, end);
    listed += shown == "-0" ? "-0.0" : shown;
  }
  return listed;
}

std::string standalone_script(const ModelText& model, const std::vector<Golden>& goldens,
                              const BackendOptions& backend) {
  const auto are_tensors = [](const NamedValues& values) {
    return std::ranges::all_of(values, [](const auto& named) { return named.second.kind() == ValueKind::kTensor; });
  };
  const Golden& last = goldens.back();
  const std::string run = runner(backend);
  if (run.empty() || !are_tensors(last.inputs) || !are_tensors(last.outputs)) return through_assay(backend);

  ScriptWriter writer;
  std::string body = text("model = ", writer.model(model), "\n\n", run, "\n");
  for (size_t set = 0; set < goldens.size(); ++set) {
    body += "got = run({\n";
    for (size_t i = 0; i < goldens[set].inputs.size(); ++i) {
      const auto& [name, value] = goldens[set].inputs[i];
      body += text("    ", literal(name), ": ", writer.value(value.tensor(), set, "input", i), ",\n");
    }
    body += "})\n";
  }
  for (size_t i = 0; i < last.outputs.size(); ++i) {
    const Tensor& expected = last.outputs[i].second.tensor();
    const Tolerance tolerance = last.plain_tolerance(i);
    body += text("expected = ", writer.value(expected, goldens.size() - 1, "output", i), "\n");
    body += absl::StrFormat("assert (got[%d].dtype, got[%d].shape) == (expected.dtype, expected.shape), got[%d]\n", i,
                            i, i);
    // The factor makes up for the digits that are left off.
    body += tolerance.rtol == 0 && tolerance.atol == 0
                ? absl::StrFormat("np.testing.assert_array_equal(got[%d], expected)\n", i)
                : absl::StrFormat("np.testing.assert_allclose(got[%d], expected, rtol=%.3g, atol=%.3g)\n", i,
                                  1.01 * tolerance.rtol, 1.01 * tolerance.atol);
  }
  return writer.opening() + body;
}

}  // namespace assay
