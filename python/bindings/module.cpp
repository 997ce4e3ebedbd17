#include <nanobind/nanobind.h>

#include "reference_ops/base/error.h"

namespace assay::python {

namespace nb = nanobind;

void bind_comparison(nb::module_& module);
void bind_manifests(nb::module_& module);
void bind_model(nb::module_& module);
void bind_settings(nb::module_& module);

namespace {

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const char* name = error.category() == Error::Category::kInvalid       ? "InvalidError"
                       : error.category() == Error::Category::kUnsupported ? "UnsupportedError"
                                                                           : "LimitError";
    const nb::object type = nb::module_::import_("onnx_assay.errors").attr(name);
    const std::string message = error.what();
    PyErr_SetObject(type.ptr(), nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace")).ptr());
  }
}

}  // namespace
}  // namespace assay::python

NB_MODULE(_native, module) {  // NOLINT(performance-unnecessary-value-param)
  // A daemon thread may rightly still hold a model when Python exits.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(assay::python::translate);
  assay::python::bind_comparison(module);
  assay::python::bind_manifests(module);
  assay::python::bind_model(module);
  assay::python::bind_settings(module);
}
