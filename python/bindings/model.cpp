#include "interpreter/model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "conformance/precision.h"
#include "python/bindings/gil.h"
#include "python/bindings/values.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

std::vector<std::string> names_of(const std::vector<ValueInfo>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const ValueInfo& value : values) names.push_back(value.name);
  return names;
}

Model load(nb::handle source, bool strict, bool function_bodies, const std::optional<nb::dict>& operators,
           const std::optional<std::filesystem::path>& folder, int max_depth) {
  const LoadOptions options{strict, operators ? to_registry(*operators) : nullptr, function_bodies, max_depth};
  if (!nb::isinstance<nb::bytes>(source)) {
    return without_gil([&, path = nb::cast<std::filesystem::path>(source)] { return Model::load(path, options); });
  }
  const auto bytes = nb::borrow<nb::bytes>(source);
  return without_gil([&, content = std::string_view(bytes.c_str(), bytes.size())] {
    return Model::parse(content, options, folder.value_or(""));
  });
}

nb::tuple run(const Model& model, const nb::dict& inputs, std::optional<std::vector<std::string>> outputs,
              const std::string& precision, bool rounded, uint64_t seed, double timeout, bool lenient_feeds) {
  const Feeds feeds = to_feeds(model, inputs);
  const RunOptions options{.precision = parse_precision(precision),
                           .outputs = std::move(outputs).value_or(std::vector<std::string>()),
                           .round_outputs = rounded,
                           .seed = seed,
                           .time_limit_seconds = timeout,
                           .interrupted = signal_raised,
                           .lenient_feeds = lenient_feeds};
  const RunResult result = without_gil([&] { return model.run(feeds, options); });
  nb::list values;
  nb::list notes;
  for (const Value& value : result.outputs) values.append(to_python(value));
  for (const Note& note : result.notes)
    notes.append(nb::make_tuple(std::string(to_string(note.kind)), note.node, note.message));
  return nb::make_tuple(values, notes);
}

}  // namespace

void bind_model(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Model>(module, "Model")
      .def(nb::new_(&load), "source"_a, "strict"_a = false, "function_bodies"_a = false, "operators"_a = nb::none(),
           "folder"_a = nb::none(), "max_depth"_a = LoadOptions().max_depth)
      .def_prop_ro("input_names", [](const Model& model) { return names_of(model.inputs()); })
      .def_prop_ro("output_names", [](const Model& model) { return names_of(model.outputs()); })
      .def_prop_ro("value_names", &Model::value_names)
      .def("run", run, "feeds"_a, "outputs"_a = nb::none(), "precision"_a = "declared", "rounded"_a = true,
           "seed"_a = 0, "timeout"_a = kDefaultTimeout, "lenient_feeds"_a = false);
}

}  // namespace assay::python
