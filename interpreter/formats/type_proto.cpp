#include "interpreter/formats/type_proto.h"

#include <onnx/onnx_pb.h>

namespace assay {
namespace {

ElementType declared_element(int number) {
  return number == 0 ? ElementType::kUndefined : element_type_from_number(number);
}

template <class TensorType>
ValueType tensor_type(const TensorType& proto) {
  ValueType type{ValueKind::kTensor, declared_element(proto.elem_type())};
  if (!proto.has_shape()) return type;
  type.shape.emplace();
  for (const auto& dim : proto.shape().dim())
    type.shape->push_back({dim.has_dim_value() ? dim.dim_value() : -1, dim.dim_param()});
  return type;
}

ValueType container(ValueKind kind, ValueType inner, ElementType key = ElementType::kUndefined) {
  return {kind, key, std::nullopt, std::make_shared<const ValueType>(std::move(inner))};
}

}  // namespace

ValueType type_from_proto(const onnx::TypeProto& proto) {
  if (proto.has_tensor_type()) return tensor_type(proto.tensor_type());
  if (proto.has_sparse_tensor_type()) return tensor_type(proto.sparse_tensor_type());
  if (proto.has_sequence_type())
    return container(ValueKind::kSequence, type_from_proto(proto.sequence_type().elem_type()));
  if (proto.has_optional_type())
    return container(ValueKind::kOptional, type_from_proto(proto.optional_type().elem_type()));
  if (!proto.has_map_type()) return {};
  return container(ValueKind::kMap, type_from_proto(proto.map_type().value_type()),
                   declared_element(proto.map_type().key_type()));
}

void type_to_proto(const ValueType& type, onnx::TypeProto& proto) {
  const ValueType inner = type.inner ? *type.inner : ValueType();
  switch (type.kind) {
    case ValueKind::kTensor:
      proto.mutable_tensor_type()->set_elem_type(static_cast<int>(type.element_type));
      if (type.shape) {
        auto& shape = *proto.mutable_tensor_type()->mutable_shape();
        for (const Dimension& dim : *type.shape) {
          auto& added = *shape.add_dim();
          if (!dim.name.empty()) added.set_dim_param(dim.name);
          if (dim.size >= 0) added.set_dim_value(dim.size);
        }
      }
      return;
    case ValueKind::kSequence:
      return type_to_proto(inner, *proto.mutable_sequence_type()->mutable_elem_type());
    case ValueKind::kOptional:
      return type_to_proto(inner, *proto.mutable_optional_type()->mutable_elem_type());
    case ValueKind::kMap:
      proto.mutable_map_type()->set_key_type(static_cast<int>(type.element_type));
      return type_to_proto(inner, *proto.mutable_map_type()->mutable_value_type());
    case ValueKind::kAbsent:
      return;
  }
}

ValueType type_of(const Value& value) {
  const ValueType elements{ValueKind::kTensor, value.element_type()};
  switch (value.kind()) {
    case ValueKind::kTensor: {
      ValueType type = elements;
      type.shape.emplace();
      for (const int64_t size : value.tensor().shape()) type.shape->push_back({size});
      return type;
    }
    case ValueKind::kSequence: {
      const std::deque<Value>& items = value.sequence().items;
      const bool of_tensors = items.empty() || items.front().kind() == ValueKind::kTensor;
      return container(ValueKind::kSequence, of_tensors ? elements : type_of(items.front()));
    }
    case ValueKind::kOptional:
      return container(ValueKind::kOptional,
                       value.optional().content ? type_of(*value.optional().content) : ValueType());
    case ValueKind::kMap:
      return container(ValueKind::kMap, elements, value.map().keys.type());
    default:
      return {};
  }
}

}  // namespace assay
