#include "python/bindings/values.h"

#include <nanobind/stl/string.h>

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

#include "python/bindings/gil.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay::python {
namespace {

namespace nb = nanobind;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

PyArrayObject* as_array(const nb::object& object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

// By element type; never released.
using Dtypes = std::array<PyArray_Descr*, kElementTypeCount>;

const Dtypes& dtypes() {
  // Guarded by the GIL, not by a lock, which an import could deadlock on.
  static Dtypes table{};
  if (table.back() != nullptr) return table;
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::module_::import_("ml_dtypes");
  const nb::object dtype = nb::module_::import_("numpy").attr("dtype");
  for (int i = 1; i < kElementTypeCount; ++i) {
    const std::string name(kTypeInfo[i].kind == TypeKind::kString ? "object" : kTypeInfo[i].name);
    table[i] = reinterpret_cast<PyArray_Descr*>(dtype(name).release().ptr());
  }
  return table;
}

PyArray_Descr* new_dtype(ElementType type) {
  PyArray_Descr* dtype = dtypes()[static_cast<int>(type)];
  Py_XINCREF(reinterpret_cast<PyObject*>(dtype));
  return dtype;
}

ElementType element_type_of(PyArrayObject* array) {
  if (PyArray_ISOBJECT(array) || PyArray_ISSTRING(array) || PyArray_TYPE(array) == NPY_VSTRING)
    return ElementType::kString;
  for (int i = 1; i < kElementTypeCount; ++i) {
    if (dtypes()[i]->type_num == PyArray_TYPE(array)) return static_cast<ElementType>(i);
  }
  if (PyArray_TYPE(array) == NPY_LONGLONG) return ElementType::kInt64;
  if (PyArray_TYPE(array) == NPY_ULONGLONG) return ElementType::kUint64;
  invalid("ONNX has no element type for ",
          nb::str(nb::handle(reinterpret_cast<PyObject*>(PyArray_DESCR(array)))).c_str());
}

std::string to_bytes(nb::handle item) {
  require(nb::isinstance<nb::bytes>(item) || nb::isinstance<nb::str>(item),
          "an array of objects must hold strings, not ", nb::repr(item).c_str());
  const auto bytes = nb::borrow<nb::bytes>(
      nb::isinstance<nb::bytes>(item) ? nb::borrow(item)
                                      : checked(PyUnicode_AsEncodedString(item.ptr(), "utf-8", "surrogateescape")));
  return {bytes.c_str(), bytes.size()};
}

Tensor to_tensor(nb::handle object, ElementType declared) {
  dtypes();
  const bool typed = PyArray_Check(object.ptr()) || PyArray_IsScalar(object.ptr(), Generic);
  nb::object array = checked(PyArray_FromAny(object.ptr(), typed ? nullptr : new_dtype(declared), 0, 0, 0, nullptr));
  const ElementType type = element_type_of(as_array(array));
  if (!typed && (PyArray_ISINTEGER(as_array(array)) || type == ElementType::kBool)) {
    require(nb::cast<bool>(nb::module_::import_("numpy").attr("array_equal")(array, object)),
            "it holds a value that is not of type ", info(type).name);
  }
  array = checked(taking_gil(
      [&] { return PyArray_FromArray(as_array(array), new_dtype(type), NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST); }));
  Shape shape(PyArray_DIMS(as_array(array)), PyArray_DIMS(as_array(array)) + PyArray_NDIM(as_array(array)));
  const void* data = PyArray_DATA(as_array(array));
  if (type == ElementType::kString) {
    Tensor strings(type, shape);
    for (int64_t i = 0; i < strings.size(); ++i)
      strings.mutable_strings()[i] = to_bytes(static_cast<PyObject* const*>(data)[i]);
    return strings;
  }
  if (type == ElementType::kBool) {
    // To numpy, any byte but zero is true.
    Tensor truths(type, shape);
    std::transform(static_cast<const uint8_t*>(data), static_cast<const uint8_t*>(data) + truths.size(),
                   truths.mutable_bytes(), [](uint8_t byte) { return static_cast<std::byte>(byte != 0); });
    return truths;
  }
  if (info(type).bits < 8) {
    // ml_dtypes may leave anything in the unused bits.
    Tensor masked(type, shape);
    for (int64_t i = 0; i < masked.size(); ++i)
      masked.mutable_bytes()[i] = static_cast<const std::byte*>(data)[i] & std::byte((1 << info(type).bits) - 1);
    return masked;
  }
  return {type, std::move(shape), data, hold(array)};
}

nb::object to_array(const Tensor& given) {
  // This also loads numpy's API, so it must come before any call of that.
  PyArray_Descr* dtype = new_dtype(given.storage());
  if (given.storage() == ElementType::kString) {
    nb::object array = checked(PyArray_Empty(given.rank(), given.shape().data(), dtype, 0));
    auto* items = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
    for (const std::string& element : given.strings()) {
      PyObject* decoded =
          checked(PyUnicode_DecodeUTF8(element.data(), std::ssize(element), "surrogateescape")).release().ptr();
      Py_XDECREF(std::exchange(*items++, decoded));
    }
    return array;
  }
  auto* tensor = new Tensor(given.is_sole_owner() ? given : clone(given, given.storage()));
  nb::capsule owner(tensor, [](void* held) noexcept { delete static_cast<Tensor*>(held); });
  nb::object array = checked(PyArray_NewFromDescr(&PyArray_Type, dtype, tensor->rank(), tensor->shape().data(), nullptr,
                                                  tensor->mutable_bytes(), NPY_ARRAY_CARRAY, nullptr));
  PyArray_SetBaseObject(as_array(array), owner.release().ptr());
  return array;
}

}  // namespace

Value to_value(nb::handle object, const ValueType& declared) {
  static const ValueType kUnknown;
  const ValueType& inner = declared.inner ? *declared.inner : kUnknown;
  if (object.is_none()) return Optional{};
  if (declared.kind == ValueKind::kOptional) return Optional{std::make_shared<const Value>(to_value(object, inner))};
  if (nb::isinstance<nb::dict>(object)) {
    const auto map = nb::borrow<nb::dict>(object);
    return Map{to_tensor(map.keys(), declared.element_type), to_tensor(map.values(), inner.element_type)};
  }
  if (declared.kind == ValueKind::kTensor || !(nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object))) {
    return to_tensor(object, declared.element_type);
  }
  Sequence sequence;
  for (const nb::handle item : object) sequence.items.push_back(to_value(item, inner));
  return sequence;
}

Feeds to_feeds(const Model& model, const nb::dict& inputs) {
  Feeds feeds;
  for (const auto& [key, object] : inputs) {
    const auto name = nb::cast<std::string>(key);
    const ValueInfo* input = model.find_input(name);
    try {
      feeds[name] = to_value(object, input != nullptr ? input->type : ValueType());
    } catch (const Error&) {
      rethrow_at(text("input '", name, "'"));
    }
  }
  return feeds;
}

nb::object to_python(const Value& value) {
  switch (value.kind()) {
    case ValueKind::kTensor:
      return to_array(value.tensor());
    case ValueKind::kSequence: {
      nb::list items;
      // Held a second time, and therefore copied: the sequence itself may be shared.
      for (const Value& item : std::deque(value.sequence().items)) items.append(to_python(item));
      return items;
    }
    case ValueKind::kOptional:
      return value.optional().content ? to_python(Value(*value.optional().content)) : nb::none();
    case ValueKind::kMap: {
      const nb::module_ builtins = nb::module_::import_("builtins");
      const auto items = [](const Tensor& tensor) { return to_array(tensor).attr("tolist")(); };
      return value.map().keys.size() == 0
                 ? nb::dict()
                 : builtins.attr("dict")(builtins.attr("zip")(items(value.map().keys), items(value.map().values)));
    }
    default:
      return nb::none();
  }
}

}  // namespace assay::python
