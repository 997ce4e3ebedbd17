#include "python/bindings/operators.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "python/bindings/gil.h"
#include "python/bindings/values.h"
#include "reference_ops/primitives/convert.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

// The interpreter turns whatever is thrown into a status, which would lose the exception's class and traceback.
thread_local std::exception_ptr raised;

nb::dict attributes_of(const Node& node) {
  nb::dict attributes;
  for (const auto& [name, attribute] : node.spec().attributes) {
    std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::is_same_v<T, Tensor>) {
            attributes[name.c_str()] = to_python(Value(value));
          } else if constexpr (std::is_same_v<T, std::vector<Tensor>>) {
            attributes[name.c_str()] = to_python(Sequence{{}, {value.begin(), value.end()}});
          } else if constexpr (std::is_same_v<T, std::shared_ptr<const Subgraph>> || std::is_same_v<T, ValueType>) {
            unsupported("attribute '", name, "': an operator written in Python cannot take a graph or a type");
          } else {
            attributes[name.c_str()] = nb::cast(value);
          }
        },
        attribute);
  }
  return attributes;
}

void call(nb::handle function, Node& node) {
  const HeldGil gil;
  try {
    nb::list inputs;
    for (int i = 0; i < node.input_count(); ++i)
      inputs.append(node.has_input(i) ? to_python(rounded(node.value(i))) : nb::none());
    const nb::tuple arguments = nb::make_tuple(inputs, attributes_of(node), node.output_count());
    const nb::object outputs =
        nb::steal(taking_gil([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
    if (!outputs.is_valid()) throw nb::python_error();
    int position = 0;
    for (const nb::handle output : outputs) node.output(position++, to_value(output));
  } catch (const nb::python_error&) {
    raised = std::current_exception();
    invalid("it raised an exception");
  }
}

}  // namespace

std::shared_ptr<const Registry> to_registry(const nb::dict& operators) {
  auto registry = std::make_shared<Registry>();
  for (const auto& [name, function] : operators) {
    registry->add(nb::cast<std::string>(name), 1,
                  [held = hold(nb::borrow(function))](Node& node) { call(held.get(), node); });
  }
  return registry;
}

std::exception_ptr take_operator_exception() { return std::exchange(raised, nullptr); }

}  // namespace assay::python
