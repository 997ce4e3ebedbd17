#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "conformance/comparison/judgement.h"
#include "interpreter/formats/message_file.h"
#include "python/bindings/gil.h"
#include "python/bindings/values.h"
#include "reference_ops/base/time_limit.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

std::optional<std::string> check_against_bounds(const nb::bytes& source, const nb::dict& inputs,
                                                const nb::list& outputs, const std::string& accumulator, double timeout,
                                                bool strict) {
  const auto proto = parse_model_proto({source.c_str(), source.size()});
  const Model model = value_or_throw(Model::from_proto(proto));
  const Feeds feeds = to_feeds(model, inputs);
  std::vector<Value> got;
  // Python's own numbers, as in a map, take the type that the model declares.
  for (const nb::handle output : outputs)
    got.push_back(
        to_value(output, got.size() < model.outputs().size() ? model.outputs()[got.size()].type : ValueType()));
  const BoundSettings settings = bound_settings_for(accumulator);
  const Judgement judgement = without_gil([&] {
    return guarded([&] {
      const TimeLimit limit(timeout, signal_raised);
      return judge_outputs(got, bound_model(*proto, model, feeds, settings), model.outputs());
    });
  });
  if (judgement.mismatch) return judgement.mismatch->message;
  if (judgement.is_pass()) return std::nullopt;
  // As in `assay test`, it is no failure unless the caller is strict.
  const char* message = "unjudged: no output element could be checked";
  if (strict) return message;
  if (PyErr_WarnEx(nb::module_::import_("onnx_assay.errors").attr("UnjudgedWarning").ptr(), message, 1) < 0)
    throw nb::python_error();
  return std::nullopt;
}

std::optional<std::string> compare_values(nb::handle got, nb::handle want, const std::optional<std::string>& named_rule,
                                          std::optional<double> rtol, std::optional<double> atol,
                                          std::optional<double> max_ulp) {
  const std::string rule = named_rule.value_or(max_ulp ? "ulp" : "onnx");
  require(rule != "bound", "comparing by bound needs the model: use check_against_bounds");
  const Tolerance usual;
  const Tolerance tolerance{parse_rule(rule), rtol.value_or(usual.rtol), atol.value_or(usual.atol),
                            max_ulp.value_or(usual.max_ulp)};
  require(rule == "onnx" || (!rtol && !atol), "rtol and atol have no effect when comparing by ", rule);
  require(rule == "ulp" || !max_ulp, "max_ulp has no effect when comparing by ", rule);
  const std::optional<Mismatch> mismatch = compare(to_value(got), to_value(want), tolerance);
  return mismatch ? std::optional(mismatch->message) : std::nullopt;
}

}  // namespace

void bind_comparison(nb::module_& module) {
  using namespace nb::literals;
  module.def("compare", compare_values, "got"_a.none(), "want"_a.none(), "rule"_a = nb::none(), "rtol"_a = nb::none(),
             "atol"_a = nb::none(), "max_ulp"_a = nb::none());
  module.def("check_against_bounds", check_against_bounds, "model"_a, "feeds"_a, "outputs"_a,
             "accumulator"_a = "float32", "timeout"_a = kDefaultTimeout, "strict"_a = false);
}

}  // namespace assay::python
