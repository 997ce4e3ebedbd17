#include "interpreter/loading/attributes.h"

#include <onnx/defs/schema.h>

#include "interpreter/common/status.h"
#include "interpreter/formats/type_proto.h"

namespace assay {
namespace {

using Proto = onnx::AttributeProto;

// The first version of the format had no type field.
Proto::AttributeType type_of(const Proto& proto, Proto::AttributeType expected) {
  if (proto.type() != Proto::UNDEFINED) return proto.type();
  if (proto.has_f()) return Proto::FLOAT;
  if (proto.has_i()) return Proto::INT;
  if (proto.has_s()) return Proto::STRING;
  if (proto.has_t()) return Proto::TENSOR;
  if (proto.has_g()) return Proto::GRAPH;
  if (proto.floats_size() > 0) return Proto::FLOATS;
  if (proto.ints_size() > 0) return Proto::INTS;
  if (proto.strings_size() > 0) return Proto::STRINGS;
  return expected;
}

Attribute read_value(const Proto& proto, Proto::AttributeType type, const ProtoSource& source,
                     SubgraphCompiler compile) {
  switch (type) {
    case Proto::FLOAT:
      return double{proto.f()};
    case Proto::INT:
      return int64_t{proto.i()};
    case Proto::STRING:
      return proto.s();
    case Proto::TENSOR:
      return tensor_from_proto(proto.t(), source);
    case Proto::SPARSE_TENSOR:
      return tensor_from_proto(proto.sparse_tensor(), source);
    case Proto::GRAPH:
      return compile(proto.g());
    case Proto::TYPE_PROTO:
      return type_from_proto(proto.tp());
    case Proto::FLOATS:
      return std::vector<double>(proto.floats().begin(), proto.floats().end());
    case Proto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case Proto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case Proto::TENSORS: {
      std::vector<Tensor> tensors;
      for (const auto& tensor : proto.tensors()) tensors.push_back(tensor_from_proto(tensor, source));
      return tensors;
    }
    default:
      unsupported("attributes of type ", Proto::AttributeType_Name(type), " are not supported");
  }
}

// The same value as the type that the schema wants, where there is only one way to read it so.
Attribute coerce(const Proto& proto, Proto::AttributeType given, Proto::AttributeType wanted) {
  if (given == Proto::INTS && wanted == Proto::INT && proto.ints_size() == 1) return int64_t{proto.ints(0)};
  if (given == Proto::FLOATS && wanted == Proto::FLOAT && proto.floats_size() == 1) return double{proto.floats(0)};
  if (given == Proto::STRINGS && wanted == Proto::STRING && proto.strings_size() == 1) return proto.strings(0);
  if (given == Proto::INT && wanted == Proto::INTS) return Ints{proto.i()};
  if (given == Proto::INT && wanted == Proto::FLOAT) return static_cast<double>(proto.i());
  if (given == Proto::INTS && wanted == Proto::FLOATS)
    return std::vector<double>(proto.ints().begin(), proto.ints().end());
  invalid("it is of type ", Proto::AttributeType_Name(given), ", not ", Proto::AttributeType_Name(wanted));
}

}  // namespace

std::vector<std::pair<std::string, Attribute>> read_attributes(const onnx::NodeProto& node,
                                                               const onnx::OpSchema* schema, const ProtoSource& source,
                                                               SubgraphCompiler compile, Deviation deviation) {
  std::vector<std::pair<std::string, Attribute>> attributes;
  const auto is_set = [&](const std::string& name) {
    return std::ranges::any_of(attributes, [&](const auto& attribute) { return attribute.first == name; });
  };
  for (const Proto& proto : node.attribute()) {
    // Tools may mark a node with attributes of their own under this prefix.
    if (proto.name().starts_with("__")) continue;
    try {
      require(!is_set(proto.name()), "it is given twice");
      require(proto.ref_attr_name().empty(), "it refers to '", proto.ref_attr_name(), "' outside a function");
      // Ignoring it could give another result than its author meant.
      require(schema == nullptr || schema->attributes().contains(proto.name()),
              "this version of the operator does not have it");
      const auto wanted = schema == nullptr ? Proto::UNDEFINED : schema->attributes().at(proto.name()).type;
      const auto given = type_of(proto, wanted);
      const bool fits = schema == nullptr || given == wanted;
      attributes.emplace_back(proto.name(),
                              fits ? read_value(proto, given, source, compile) : coerce(proto, given, wanted));
      if (!fits) {
        deviation(text("attribute '", proto.name(), "' is of type ", Proto::AttributeType_Name(given), ", not ",
                       Proto::AttributeType_Name(wanted)));
      }
    } catch (...) {
      rethrow_at(text("attribute '", proto.name(), "'"));
    }
  }
  if (schema == nullptr) return attributes;
  for (const auto& [name, declared] : schema->attributes()) {
    if (is_set(name)) continue;
    require(!declared.required, "attribute '", name, "' is missing");
    const Proto& fallback = declared.default_value;
    if (fallback.type() != Proto::UNDEFINED)
      attributes.emplace_back(name, read_value(fallback, fallback.type(), {}, compile));
  }
  return attributes;
}

}  // namespace assay
