#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "conformance/comparison/model_bounds.h"
#include "interpreter/formats/message_file.h"
#include "python/bindings/gil.h"
#include "python/bindings/values.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

std::optional<std::string> check_against_bounds(const nb::bytes& source, const nb::dict& inputs,
                                                const nb::list& outputs, const std::string& accumulator) {
  const auto proto = parse_model_proto({source.c_str(), source.size()});
  const Model model = value_or_throw(Model::from_proto(proto));
  const Feeds feeds = to_feeds(model, inputs);
  std::vector<Value> got;
  for (const nb::handle output : outputs) got.push_back(to_value(output));
  const BoundSettings settings = bound_settings_for(accumulator);
  const std::optional<Mismatch> mismatch = without_gil([&] {
    return guarded(
        [&] { return check_outputs(got, {}, bound_model(*proto, model, feeds, settings), model.outputs()); });
  });
  return mismatch ? std::optional(mismatch->message) : std::nullopt;
}

}  // namespace

void bind_bounds(nb::module_& module) {
  using namespace nb::literals;
  module.def("check_against_bounds", check_against_bounds, "model"_a, "feeds"_a, "outputs"_a,
             "accumulator"_a = "float32");
}

}  // namespace assay::python
