#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "conformance/installation.h"
#include "reference_ops/base/error.h"
#include "reference_ops/base/memory.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay::python {

namespace nb = nanobind;

void bind_settings(nb::module_& module) {
  module.attr("__version__") = assay_version();
  module.def("set_default_python", set_default_python);
  module.def("set_threads", set_thread_count, nb::arg("count"));
  module.def("set_memory_limit", set_memory_limit, nb::arg("bytes"));
  module.def("instruction_sets", [] {
    std::vector<std::string> names;
    for (const InstructionSet set : available_instruction_sets()) names.emplace_back(to_string(set));
    return names;
  });
  module.def("use_instruction_set", [](const std::string& name) {
    for (const InstructionSet set : available_instruction_sets()) {
      if (to_string(set) == name) return use_instruction_set(set);
    }
    invalid("this processor has no instruction set '", name, "'");
  });
}

}  // namespace assay::python
