#include "interpreter/loading/newer_schemas.h"

#include <onnx/defs/schema.h>

#include <mutex>
#include <set>

#include "reference_ops/base/element_type.h"
#include "reference_ops/base/error.h"

namespace assay {
namespace {

using enum ElementType;
using onnx::AttributeProto;
using onnx::OpSchema;
using Types = std::set<std::string>;

// A schema in the making. It starts as its predecessor, less any function body.
struct Revision {
  OpSchema& schema;
  const OpSchema& predecessor;
  std::map<std::string, Types> types;  // by type parameter

  void allow(const std::string& parameter, const std::vector<ElementType>& elements) {
    for (const ElementType element : elements) types[parameter].insert(text("tensor(", info(element).onnx_name, ")"));
  }
};

void bfloat16_too(Revision& next) { next.allow("T", {kBfloat16}); }

void float6_too(Revision& next, const std::string& parameter) { next.allow(parameter, {kFloat6E2M3, kFloat6E3M2}); }

void attention(Revision& next) {
  for (const char* name : {"left_window_size", "right_window_size"}) {
    AttributeProto unbounded;
    unbounded.set_name(name);
    unbounded.set_type(AttributeProto::INT);
    unbounded.set_i(-1);
    next.schema.Attr({name, "", unbounded});
  }
}

void space_to_depth(Revision& next) {
  next.schema.Attr(onnx::OpSchemaRegistry::Schema("DepthToSpace")->attributes().at("mode"));
}

void cast(Revision& next) {
  float6_too(next, "T1");
  float6_too(next, "T2");
}

void celu(Revision& next) {
  next.allow("T", {kFloat16, kBfloat16, kFloat64});
  next.schema.FunctionBody(R"({
    given = Constant <value_float: float = @alpha> ()
    alpha = CastLike (given, X)
    quotient = Div (X, alpha)
    curved = Elu <alpha = 1.0> (quotient)
    Y = Mul (alpha, curved)
  })");
}

// Wherever an optional operator takes float32, in whatever container, it now takes every element type.
void every_element_type(Revision& next) {
  for (auto& [parameter, types] : next.types) {
    for (const std::string& spelling : Types(types)) {
      const size_t place = spelling.find("(float)");
      for (int i = 1; place != std::string::npos && i < kElementTypeCount; ++i)
        types.insert(std::string(spelling).replace(place + 1, 5, kTypeInfo[i].onnx_name));
    }
  }
}

void logarithmic_reduction(Revision& next) {
  std::erase_if(next.types["T"], [](const std::string& type) { return type.find("int") != std::string::npos; });
  const auto& body = next.predecessor.GetFunction()->node();
  next.schema.FunctionBody(std::vector<onnx::NodeProto>(body.begin(), body.end()));
}

void swiglu(Revision& next) {
  next.schema.Input(0, "A", "", "T").Input(1, "B", "", "T").FunctionBody(R"({
    gate = Swish <alpha: float = @alpha> (A)
    Y = Mul (gate, B)
  })");
}

struct Change {
  std::string_view op;
  void (*revise)(Revision&);
  int version = kNewerOpset;
  std::string_view basis = op;  // the operator whose newest schema it starts from
};

constexpr Change kChanges[] = {
    {"Attention", attention, 25},
    {"BitShift", [](Revision& next) { next.allow("T", {kInt8, kInt16, kInt32, kInt64}); }},
    {"Cast", cast},
    {"Celu", celu},
    {"Compress", bfloat16_too},
    {"DepthToSpace", [](Revision&) {}},
    {"DequantizeLinear", [](Revision& next) { float6_too(next, "T1"); }},
    {"Einsum", bfloat16_too},
    {"Mod", [](Revision&) {}},
    {"OneHot", [](Revision& next) { next.allow("T3", {kBfloat16}); }},
    {"Optional", every_element_type},
    {"OptionalGetElement", every_element_type},
    {"OptionalHasElement", every_element_type},
    {"QuantizeLinear", [](Revision& next) { float6_too(next, "T3"); }},
    {"ReduceLogSum", logarithmic_reduction},
    {"ReduceLogSumExp", logarithmic_reduction},
    {"ReverseSequence", bfloat16_too},
    {"SpaceToDepth", space_to_depth},
    {"SwiGLU", swiglu, kNewerOpset, "Swish"},
    {"Unique", bfloat16_too},
};

// Owns the spellings that its parameters point to.
class NewerSchema {
 public:
  const OpSchema& get(const Change& change) {
    std::call_once(once_, [&] { build(change); });
    return schema_;
  }

 private:
  void build(const Change& change) {
    const OpSchema& old = *onnx::OpSchemaRegistry::Schema(std::string(change.basis), change.version - 1);
    schema_.SetName(std::string(change.op)).SinceVersion(change.version);
    schema_.TypeAndShapeInferenceFunction(old.GetTypeAndShapeInferenceFunction());
    for (const auto& [name, attribute] : old.attributes()) schema_.Attr(attribute);
    for (int i = 0; i < std::ssize(old.inputs()); ++i) schema_.Input(i, old.inputs()[i]);
    for (int i = 0; i < std::ssize(old.outputs()); ++i) schema_.Output(i, old.outputs()[i]);
    Revision next{schema_, old};
    for (const auto& [parameter, allowed, description] : old.typeConstraintParams()) {
      schema_.TypeConstraint(parameter, allowed, description);
      next.types[parameter] = {allowed.begin(), allowed.end()};
    }
    change.revise(next);
    schema_.Finalize();

    // libonnx cannot parse the new types' names in a constraint, so the parameters are given their types directly.
    types_ = std::move(next.types);
    for (int i = 0; i < std::ssize(schema_.inputs()); ++i) schema_.Input(i, retyped(schema_.inputs()[i]));
    for (int i = 0; i < std::ssize(schema_.outputs()); ++i) schema_.Output(i, retyped(schema_.outputs()[i]));
  }

  OpSchema::FormalParameter retyped(const OpSchema::FormalParameter& parameter) const {
    const auto revised = types_.find(parameter.GetTypeStr());
    if (revised == types_.end()) return parameter;
    onnx::DataTypeSet allowed;
    for (const std::string& spelling : revised->second) allowed.insert(&spelling);
    return OpSchema::FormalParameter(parameter.GetName(), allowed, parameter.GetTypeStr(), "", parameter.GetOption(),
                                     parameter.GetIsHomogeneous(), parameter.GetMinArity());
  }

  std::once_flag once_;
  OpSchema schema_;
  std::map<std::string, Types> types_;
};

const OpSchema* schema_of(const Change& change) {
  static std::array<NewerSchema, std::size(kChanges)> schemas;
  return &schemas[&change - kChanges].get(change);
}

}  // namespace

const OpSchema* find_newer_schema(std::string_view op, int opset) {
  for (const Change& change : kChanges) {
    if (change.version <= opset && change.op == op) return schema_of(change);
  }
  return nullptr;
}

std::vector<const OpSchema*> newer_schemas() {
  std::vector<const OpSchema*> schemas;
  for (const Change& change : kChanges) schemas.push_back(schema_of(change));
  return schemas;
}

}  // namespace assay
