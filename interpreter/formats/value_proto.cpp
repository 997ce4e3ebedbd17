#include "interpreter/formats/value_proto.h"

#include <onnx/onnx_pb.h>

#include <onnx/onnx-data.pb.h>

#include "interpreter/formats/message_file.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

Value from_proto(const onnx::TensorProto& proto, const ProtoSource& source) { return tensor_from_proto(proto, source); }
Value from_proto(const onnx::SparseTensorProto& proto, const ProtoSource& source) {
  return tensor_from_proto(proto, source);
}
Value from_proto(const onnx::MapProto& proto, const ProtoSource& source);
Value from_proto(const onnx::OptionalProto& proto, const ProtoSource& source);

Value from_proto(const onnx::SequenceProto& proto, const ProtoSource& source) {
  Sequence sequence;
  const auto add = [&](const auto& items) {
    for (const auto& item : items) sequence.items.push_back(from_proto(item, source));
  };
  add(proto.tensor_values());
  add(proto.sparse_tensor_values());
  add(proto.sequence_values());
  add(proto.map_values());
  add(proto.optional_values());
  return sequence;
}

Value from_proto(const onnx::OptionalProto& proto, const ProtoSource& source) {
  const auto holding = [&](const auto& content) {
    return Optional{std::make_shared<const Value>(from_proto(content, source))};
  };
  if (proto.has_tensor_value()) return holding(proto.tensor_value());
  if (proto.has_sparse_tensor_value()) return holding(proto.sparse_tensor_value());
  if (proto.has_sequence_value()) return holding(proto.sequence_value());
  if (proto.has_map_value()) return holding(proto.map_value());
  if (proto.has_optional_value()) return holding(proto.optional_value());
  return Optional{};
}

Value from_proto(const onnx::MapProto& proto, const ProtoSource& source) {
  const ElementType key_type = element_type_from_number(proto.key_type());
  Map map;
  if (key_type == ElementType::kString) {
    map.keys = Tensor(key_type, {proto.string_keys_size()});
    std::ranges::copy(proto.string_keys(), map.keys.mutable_strings().begin());
  } else {
    map.keys = make_tensor(key_type, {proto.keys_size()}, Ints(proto.keys().begin(), proto.keys().end()));
  }
  std::vector<Tensor> values;
  for (const auto& value : proto.values().tensor_values())
    values.push_back(tensor_from_proto(value, source).reshaped({1}));
  require(std::ssize(values) == map.keys.size(), "a map has ", map.keys.size(), " keys and ", values.size(), " values");
  map.values = values.empty() ? Tensor(ElementType::kUndefined, {0}) : concatenate(values, 0);
  return map;
}

void to_proto(const Value& value, onnx::TensorProto& proto) { tensor_to_proto(value.tensor(), proto); }
void to_proto(const Value& value, onnx::MapProto& proto);
void to_proto(const Value& value, onnx::OptionalProto& proto);

// SequenceProto and OptionalProto number their contents alike.
int content_code(ValueKind kind) {
  switch (kind) {
    case ValueKind::kSequence:
      return onnx::SequenceProto::SEQUENCE;
    case ValueKind::kOptional:
      return onnx::SequenceProto::OPTIONAL;
    case ValueKind::kMap:
      return onnx::SequenceProto::MAP;
    default:
      return onnx::SequenceProto::TENSOR;
  }
}

void to_proto(const Value& value, onnx::SequenceProto& proto) {
  proto.set_elem_type(onnx::SequenceProto::TENSOR);
  for (const Value& item : value.sequence().items) {
    proto.set_elem_type(content_code(item.kind()));
    if (item.kind() == ValueKind::kTensor) to_proto(item, *proto.add_tensor_values());
    if (item.kind() == ValueKind::kSequence) to_proto(item, *proto.add_sequence_values());
    if (item.kind() == ValueKind::kOptional) to_proto(item, *proto.add_optional_values());
    if (item.kind() == ValueKind::kMap) to_proto(item, *proto.add_map_values());
  }
}

void to_proto(const Value& value, onnx::OptionalProto& proto) {
  const Value* content = value.optional().content.get();
  proto.set_elem_type(content == nullptr ? onnx::OptionalProto::UNDEFINED : content_code(content->kind()));
  if (content == nullptr) return;
  if (content->kind() == ValueKind::kTensor) to_proto(*content, *proto.mutable_tensor_value());
  if (content->kind() == ValueKind::kSequence) to_proto(*content, *proto.mutable_sequence_value());
  if (content->kind() == ValueKind::kOptional) to_proto(*content, *proto.mutable_optional_value());
  if (content->kind() == ValueKind::kMap) to_proto(*content, *proto.mutable_map_value());
}

void to_proto(const Value& value, onnx::MapProto& proto) {
  const Map& map = value.map();
  proto.set_key_type(static_cast<int>(map.keys.type()));
  if (map.keys.type() == ElementType::kString) {
    for (const std::string& key : map.keys.strings()) proto.add_string_keys(key);
  } else {
    for (const int64_t key : to_integers(map.keys)) proto.add_keys(key);
  }
  proto.mutable_values()->set_elem_type(onnx::SequenceProto::TENSOR);
  for (int64_t i = 0; i < map.values.size(); ++i)
    tensor_to_proto(map.values.part(i, {}), *proto.mutable_values()->add_tensor_values());
}

template <class F>
auto with_message_type(ValueKind kind, const F& f) {
  if (kind == ValueKind::kSequence) return f(std::make_shared<onnx::SequenceProto>());
  if (kind == ValueKind::kOptional) return f(std::make_shared<onnx::OptionalProto>());
  if (kind == ValueKind::kMap) return f(std::make_shared<onnx::MapProto>());
  return f(std::make_shared<onnx::TensorProto>());
}

// A file does not say which message it holds, but only a dense tensor has a number as its second field.
Value parse_tensor(std::string_view bytes, const std::filesystem::path& folder) {
  const auto dense = std::make_shared<onnx::TensorProto>();
  const bool parsed = dense->ParseFromString(bytes) && !bytes.empty();
  if (!parsed || !dense->has_data_type()) {
    const auto sparse = std::make_shared<onnx::SparseTensorProto>();
    if (sparse->ParseFromString(bytes) && sparse->values().has_data_type())
      return from_proto(*sparse, {sparse, folder});
  }
  if (!parsed) refuse_message(bytes, "tensor");
  // Their items lie in the field that a tensor has for its segment.
  require(dense->segment().unknown_fields().empty(), "it holds a sequence or an optional, not a tensor");
  return from_proto(*dense, {dense, folder});
}

}  // namespace

Value parse_value_proto(std::string_view bytes, ValueKind kind, const std::filesystem::path& folder) {
  if (kind == ValueKind::kAbsent || kind == ValueKind::kTensor) return parse_tensor(bytes, folder);
  return with_message_type(kind, [&](const auto& proto) {
    // Another kind of message parses too, but leaves fields that this kind does not have.
    const bool parsed = proto->ParseFromString(bytes) && proto->unknown_fields().empty();
    if (!parsed || (bytes.empty() && kind != ValueKind::kOptional)) refuse_message(bytes, to_string(kind));
    return from_proto(*proto, {proto, folder});
  });
}

std::string name_in_value_proto(std::string_view bytes, ValueKind kind) {
  if (kind != ValueKind::kAbsent && kind != ValueKind::kTensor) {
    return with_message_type(kind, [&](const auto& proto) {
      return proto->ParseFromString(bytes) && proto->unknown_fields().empty() ? proto->name() : std::string();
    });
  }
  if (onnx::TensorProto dense; dense.ParseFromString(bytes) && dense.has_data_type()) return dense.name();
  onnx::SparseTensorProto sparse;
  return sparse.ParseFromString(bytes) ? sparse.values().name() : std::string();
}

std::string binary_value_proto(const std::string& text, const std::filesystem::path& path, ValueKind kind) {
  return with_message_type(kind, [&](const auto& proto) {
    parse_text_message(text, encoding_of(path), *proto);
    return proto->SerializeAsString();
  });
}

std::string serialize_value_proto(const Value& value, const std::string& name) {
  return with_message_type(value.kind(), [&](const auto& proto) {
    to_proto(value, *proto);
    if (!name.empty()) proto->set_name(name);
    if (proto->ByteSizeLong() > INT_MAX) over_limit("a ", value, " does not fit the 2 GiB of an ONNX message");
    return proto->SerializeAsString();
  });
}

}  // namespace assay
