#include "conformance/goldens/json_cases/case_model.h"

#include <onnx/defs/schema.h>

#include <nlohmann/json.hpp>
#include <set>

#include "conformance/goldens/json_cases/operand_names.h"
#include "conformance/subjects/model_building.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "interpreter/formats/type_proto.h"
#include "interpreter/loading/schemas.h"
#include "reference_ops/core/stated_case.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Its version of the format has every type that the other domains use.
constexpr int kIrOpsetOfOtherDomains = 21;

using Formal = onnx::OpSchema::FormalParameter;
using Proto = onnx::AttributeProto;

std::vector<Parameter> parameters_of(const std::vector<Formal>& formals) {
  std::vector<Parameter> parameters;
  parameters.reserve(formals.size());
  for (const Formal& formal : formals) {
    parameters.push_back({formal.GetName(), formal.GetOption() == onnx::OpSchema::Optional,
                          formal.GetOption() == onnx::OpSchema::Variadic});
  }
  return parameters;
}

std::set<ElementType> types_of(const Formal& formal) {
  std::set<ElementType> types;
  for (const auto& spelling : formal.GetTypes()) types.insert(parse_schema_type(*spelling).second);
  return types;
}

// GPU kernels take shapes, indices and conditions in whatever integer type suits them.
Tensor as_onnx_type(const Tensor& tensor, const Formal& formal) {
  std::set<ElementType> types = types_of(formal);
  if (!is_integer(tensor.type()) || types.contains(tensor.type())) return tensor;
  if (types.size() > 1) types.erase(ElementType::kInt32);
  const bool is_plain = types.size() == 1 && !is_floating(*types.begin()) && is_numeric(*types.begin());
  if (!is_plain) return tensor;
  const Tensor result = converted(tensor, *types.begin());
  require(result.type() == ElementType::kBool || std::ranges::equal(widen<double>(result), widen<double>(tensor)),
          "a value of '", formal.GetName(), "' does not fit ", result.type());
  return result;
}

// As a case file would give it.
OrderedJson to_json(const StatedCase::Setting& setting) {
  if (const auto* type = std::get_if<ElementType>(&setting)) return std::string(info(*type).name);
  if (const auto* list = std::get_if<Ints>(&setting)) return *list;
  const int64_t number = std::get<int64_t>(setting);
  return number < 0 ? OrderedJson(number) : OrderedJson(static_cast<uint64_t>(number));
}

class ModelBuilder {
 public:
  ModelBuilder(const JsonCaseFile& file, JsonCase& test)
      : file_(file), schema_(*file.schema), test_(test), parameters_(parameters_of(schema_.inputs())) {
    model_->set_ir_version(ir_version_of(schema_.domain().empty() ? file.opset : kIrOpsetOfOtherDomains));
    model_->set_producer_name("onnx-assay");
    onnx::OperatorSetIdProto& import = *model_->add_opset_import();
    import.set_domain(schema_.domain());
    import.set_version(file.opset);
    graph_.set_name(schema_.Name());
    node_.set_op_type(schema_.Name());
    node_.set_domain(schema_.domain());
  }

  void build(const OrderedJson& json) {
    at_place("outputs", [&] { add_outputs(); });
    for (const std::string section : {"attrs", "args"}) {
      const OrderedJson* settings = find_member(json, section);
      if (settings == nullptr) continue;
      require(settings->is_object(), "'", section, "' must be an object");
      for (const auto& item : settings->items()) {
        const std::string place = text(section, ".", item.key());
        if (!item.value().is_null())
          at_place(place, [&] { add_setting(place, item.key(), resolved(item.value(), *file_.content)); });
      }
    }
    add_implied_settings();
    at_place("inputs", [&] { add_inputs(); });
    for (const auto& [position, constant] : constants_)
      at_place(constant.place, [&] { add_constant(position, constant.value); });
    while (node_.input_size() > 0 && node_.input().rbegin()->empty()) node_.mutable_input()->RemoveLast();
    test_.subject.model = model_;
    test_.subject.outline = outline_of(*model_);
  }

 private:
  // A setting that is an input at this opset.
  struct Constant {
    std::string place;
    OrderedJson value;
  };

  // In the manifest's order as far as it lists them, else in the case's.
  std::vector<Operand> operands(const std::string& section, std::vector<std::string> keys) const {
    std::vector<Operand> operands;
    const OrderedJson* listed = find_member(*file_.manifest, section);
    if (listed != nullptr && listed->is_object()) {
      for (const auto& item : listed->items()) {
        const bool is_renamed = item.value().contains("onnx") && item.value()["onnx"].is_string();
        if (std::erase(keys, item.key()) > 0)
          operands.push_back({item.key(), is_renamed ? item.value()["onnx"].get<std::string>() : ""});
      }
    }
    for (const std::string& key : keys) operands.push_back({key});
    return operands;
  }

  // Inputs keep their keys as names, so anything else gives way.
  std::string fresh_name(std::string name) {
    while (find_input(name) != nullptr || !names_.insert(name).second) name += "_";
    return name;
  }

  const Tensor* find_input(const std::string& key) const {
    for (const auto& [name, tensor] : test_.inputs) {
      if (name == key) return &tensor;
    }
    return nullptr;
  }

  void add_outputs() {
    std::vector<std::string> keys;
    keys.reserve(test_.outputs.size());
    for (const StatedOutput& output : test_.outputs) keys.push_back(output.key);
    keys = place_operands(operands("outputs", keys), parameters_of(schema_.outputs()));
    while (keys.back().empty()) keys.pop_back();
    std::vector<StatedOutput> ordered;
    for (const std::string& key : keys) {
      node_.add_output(key.empty() ? key : fresh_name(key));
      if (key.empty()) continue;
      graph_.add_output()->set_name(*node_.output().rbegin());
      ordered.push_back(*std::ranges::find(test_.outputs, key, &StatedOutput::key));
    }
    test_.outputs = std::move(ordered);
  }

  void add_inputs() {
    std::vector<std::string> keys;
    keys.reserve(test_.inputs.size());
    for (const auto& [key, tensor] : test_.inputs) keys.push_back(key);
    for (const std::string& key : place_operands(operands("inputs", keys), parameters_)) {
      const Formal& formal = schema_.inputs()[std::min<size_t>(node_.input_size(), parameters_.size() - 1)];
      node_.add_input(key);
      if (key.empty()) continue;
      const Tensor tensor = as_onnx_type(*find_input(key), formal);
      bound_types_.emplace(formal.GetTypeStr(), tensor.type());
      test_.subject.feeds[key] = tensor;
      onnx::ValueInfoProto& input = *graph_.add_input();
      input.set_name(key);
      type_to_proto(type_of(tensor), *input.mutable_type());
    }
  }

  void add_setting(const std::string& place, const std::string& key, const OrderedJson& value) {
    require(given_.insert(key).second, "it is given twice");
    if (const auto known = schema_.attributes().find(key); known != schema_.attributes().end())
      return add_attribute(key, known->second.type, value);
    const auto renamed = std::ranges::find(traits_.renamed, key, [](const auto& names) { return names.first; });
    const int position =
        find_parameter(parameters_, renamed == traits_.renamed.end() ? key : std::string(renamed->second));
    require(position >= 0 && !parameters_[position].variadic, schema_.Name(),
            " has no such attribute or input at opset ", file_.opset);
    require(!parameters_[position].taken, "it is given twice");
    parameters_[position].taken = true;
    constants_[position] = {place, value};
  }

  void add_implied_settings() {
    if (traits_.imply_settings == nullptr) return;
    StatedCase stated{schema_.since_version(), static_cast<int>(test_.inputs.size())};
    for (const StatedOutput& output : test_.outputs) stated.outputs.push_back({output.type, output.shape});
    for (const std::string& key : given_) stated.given[key];
    for (const Proto& attribute : node_.attribute()) {
      if (attribute.type() == Proto::INT) stated.given[attribute.name()] = attribute.i();
    }
    traits_.imply_settings(stated);
    for (const auto& [key, value] : stated.implied) add_setting("outputs", key, to_json(value));
  }

  void add_attribute(const std::string& key, Proto::AttributeType type, const OrderedJson& value) {
    Proto& attribute = *node_.add_attribute();
    attribute.set_name(key);
    attribute.set_type(type);
    const bool is_single = type == Proto::INT || type == Proto::FLOAT || type == Proto::STRING;
    require(!is_single || !value.is_array(), "it must be one value, not a list");
    const bool names_type = key == "to" || key.ends_with("type") || key.ends_with("precision");
    if (type == Proto::INT && names_type && value.is_string()) {
      attribute.set_i(static_cast<int>(read_element_type(value)));
    } else if (type == Proto::INT || type == Proto::INTS) {
      for (const int64_t number : to_integers(read_elements(value, ElementType::kInt64)))
        is_single ? attribute.set_i(number) : attribute.add_ints(number);
    } else if (type == Proto::FLOAT || type == Proto::FLOATS) {
      for (const double number : widen<double>(read_elements(value, ElementType::kFloat32)))
        is_single ? attribute.set_f(static_cast<float>(number)) : attribute.add_floats(static_cast<float>(number));
    } else if (type == Proto::STRING || type == Proto::STRINGS) {
      const Tensor words = read_elements(value, ElementType::kString);
      for (const std::string& word : words.strings()) is_single ? attribute.set_s(word) : attribute.add_strings(word);
    } else if (type == Proto::TENSOR) {
      const Tensor tensor = read_setting(value, test_.outputs.front().type.value_or(ElementType::kFloat32));
      // Any other operator keeps a list in such an attribute.
      tensor_to_proto(traits_.constant ? tensor : tensor.reshaped({tensor.size()}), *attribute.mutable_t());
    } else {
      unsupported("a JSON case cannot hold an attribute of type ", Proto::AttributeType_Name(type));
    }
  }

  // Bare values of the given type, or a whole tensor.
  Tensor read_setting(const OrderedJson& value, ElementType type) const {
    return value.is_object() ? read_tensor(value, *file_.content) : read_elements(value, type);
  }

  ElementType constant_type(const Formal& formal) const {
    if (const auto bound = bound_types_.find(formal.GetTypeStr()); bound != bound_types_.end()) return bound->second;
    const std::set<ElementType> types = types_of(formal);
    for (const ElementType type : {ElementType::kFloat32, ElementType::kInt64}) {
      if (types.contains(type)) return type;
    }
    return *types.begin();
  }

  void add_constant(int position, const OrderedJson& value) {
    const Formal& formal = schema_.inputs()[position];
    Tensor tensor = as_onnx_type(read_setting(value, constant_type(formal)), formal);
    if (tensor.rank() == 0 && (formal.GetName() == "K" || formal.GetName() == "axes")) tensor = tensor.reshaped({1});
    onnx::TensorProto& initializer = *graph_.add_initializer();
    tensor_to_proto(tensor, initializer);
    initializer.set_name(fresh_name(formal.GetName()));
    node_.set_input(position, initializer.name());
  }

  const JsonCaseFile& file_;
  const onnx::OpSchema& schema_;
  const Traits& traits_ = traits_of(schema_.domain(), schema_.Name());
  JsonCase& test_;
  std::vector<Parameter> parameters_;
  std::shared_ptr<onnx::ModelProto> model_ = std::make_shared<onnx::ModelProto>();
  onnx::GraphProto& graph_ = *model_->mutable_graph();
  onnx::NodeProto& node_ = *graph_.add_node();
  std::set<std::string> names_;
  std::set<std::string> given_;
  std::map<int, Constant> constants_;
  std::map<std::string, ElementType> bound_types_;  // by the schema's type variable
};

}  // namespace

void build_model(const JsonCaseFile& file, const OrderedJson& json, JsonCase& test) {
  ModelBuilder(file, test).build(json);
}

}  // namespace assay
