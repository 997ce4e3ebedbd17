// Mutates a ModelProto: any field by reflection, or its tensors, attributes and operators in ways that keep it
// loadable.
#include <onnx/defs/schema.h>
#include <onnx/onnx_pb.h>

#include "fuzzing/mutator.h"
#include "interpreter/common/status.h"
#include "interpreter/formats/tensor_proto.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay::fuzzing {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int64_t kMostElements = 4096;

class ModelMutator {
 public:
  ModelMutator(onnx::ModelProto& model, Dice& dice) : model_(model), dice_(dice) { collect(model); }

  void mutate() {
    using Self = ModelMutator;
    static constexpr std::array kMutations = {
        &Self::change_any_field, &Self::change_attribute, &Self::change_attribute, &Self::add_attribute,
        &Self::change_element,   &Self::change_element,   &Self::reshape_one,      &Self::resize_everywhere,
        &Self::retype,           &Self::change_operands,  &Self::change_opset};
    (this->*dice_.pick(kMutations))();
  }

 private:
  struct Site {
    Message* message;
    const Field* field;
  };

  void collect(Message& message) {
    namespace pb = google::protobuf;
    if (auto* tensor = pb::DynamicCastMessage<onnx::TensorProto>(&message)) tensors_.push_back(tensor);
    if (auto* node = pb::DynamicCastMessage<onnx::NodeProto>(&message)) nodes_.push_back(node);
    const bool is_attribute = pb::DynamicCastMessage<onnx::AttributeProto>(&message) != nullptr;
    const auto& reflection = *message.GetReflection();
    std::vector<const Field*> fields;
    reflection.ListFields(message, &fields);
    for (const Field* field : fields) {
      sites_.push_back({&message, field});
      if (is_attribute && field->name() != "name" && field->name() != "type")
        attribute_values_.push_back(sites_.back());
      if (field->cpp_type() == Field::CPPTYPE_STRING && !field->is_repeated() && field->name() != "raw_data")
        words_.push_back(reflection.GetString(message, field));
      if (field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
      if (!field->is_repeated()) collect(*reflection.MutableMessage(&message, field));
      for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i)
        collect(*reflection.MutableRepeatedMessage(&message, field, i));
    }
  }

  template <class T>
  void change_list(const Site& site, const T& fresh) {
    const auto list = site.message->GetReflection()->GetMutableRepeatedFieldRef<T>(site.message, site.field);
    if (dice_.one_in(4)) return list.Add(dice_.one_in(2) ? fresh : list.Get(0));
    for (int i = dice_.one_in(4) ? 0 : list.size(); i < list.size(); ++i) list.Set(i, fresh);
    list.Set(dice_.below(list.size()), fresh);
  }

  void change(const Site& site) {
    const auto& [message, field] = site;
    const auto& reflection = *message->GetReflection();
    const bool is_list = field->is_repeated();
    if (dice_.one_in(12)) return reflection.ClearField(message, field);
    if (is_list && dice_.one_in(5)) return reflection.RemoveLast(message, field);
    const int64_t integer = dice_.integer();
    const auto real = static_cast<float>(dice_.real());
    std::string word = words_.empty() ? "" : dice_.pick(words_);
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT64:
        return is_list ? change_list(site, integer) : reflection.SetInt64(message, field, integer);
      case Field::CPPTYPE_INT32:
        return is_list ? change_list<int32_t>(site, integer) : reflection.SetInt32(message, field, dice_.below(32));
      case Field::CPPTYPE_FLOAT:
        return is_list ? change_list(site, real) : reflection.SetFloat(message, field, real);
      case Field::CPPTYPE_STRING:
        if (is_list) return change_list(site, dice_.one_in(2) ? word : mutated_bytes(word));
        return reflection.SetString(message, field,
                                    dice_.one_in(4) ? word : mutated_bytes(reflection.GetString(*message, field)));
      case Field::CPPTYPE_MESSAGE:
        if (!is_list) return;
        return reflection.AddMessage(message, field)->CopyFrom(reflection.GetRepeatedMessage(*message, field, 0));
      default:
        return;
    }
  }

  void change_any_field() {
    if (!sites_.empty()) change(dice_.pick(sites_));
  }

  void change_attribute() { attribute_values_.empty() ? add_attribute() : change(dice_.pick(attribute_values_)); }

  int opset_of(const std::string& domain) const {
    for (const auto& opset : model_.opset_import()) {
      if (opset.domain() == domain) return static_cast<int>(opset.version());
    }
    return 1;
  }

  void add_attribute() {
    if (nodes_.empty()) return;
    onnx::NodeProto& node = *dice_.pick(nodes_);
    const onnx::OpSchema* schema =
        onnx::OpSchemaRegistry::Schema(node.op_type(), opset_of(node.domain()), node.domain());
    if (schema == nullptr || schema->attributes().empty()) return reshape_one();
    const auto& [name, declared] = *std::next(schema->attributes().begin(), dice_.below(schema->attributes().size()));
    const auto present = std::ranges::find(*node.mutable_attribute(), name, &onnx::AttributeProto::name);
    onnx::AttributeProto& attribute = present == node.attribute().end() ? *node.add_attribute() : *present;
    attribute = declared.default_value;
    attribute.set_name(name);
    attribute.set_type(declared.type);
    if (declared.type == onnx::AttributeProto::INT) attribute.set_i(dice_.integer());
    if (declared.type == onnx::AttributeProto::FLOAT) attribute.set_f(static_cast<float>(dice_.real()));
    for (int count = dice_.below(5); count > 0; --count) {
      if (declared.type == onnx::AttributeProto::INTS) attribute.add_ints(dice_.integer());
      if (declared.type == onnx::AttributeProto::FLOATS) attribute.add_floats(static_cast<float>(dice_.real()));
    }
  }

  // A tensor that cannot be read, or edited so, stays as it is.
  template <class F>
  void edit(onnx::TensorProto& proto, const F& edited) {
    guarded([&] {
      onnx::TensorProto result;
      tensor_to_proto(edited(tensor_from_proto(proto)), result);
      result.set_name(proto.name());
      proto = std::move(result);
    }).IgnoreError();
  }

  // The elements repeat to fill the shape.
  static Tensor refilled(const Tensor& tensor, const Shape& shape) {
    const int64_t count = element_count(shape);
    require(count <= kMostElements, "too large");
    if (count == 0 || tensor.size() == 0) return Tensor::zeros(tensor.type(), shape);
    const Tensor row = tensor.reshaped({tensor.size()});
    return broadcast_to(row, {ceil_divide(count, row.size()), row.size()}).part(0, shape);
  }

  void change_element() {
    if (tensors_.empty()) return;
    onnx::TensorProto& proto = *dice_.pick(tensors_);
    if (proto.string_data_size() > 0) {
      std::string& element = dice_.pick(*proto.mutable_string_data());
      element = mutated_bytes(element);
    }
    edit(proto, [&](const Tensor& tensor) {
      return with_ring(tensor.type(), [&]<class T>() {
        const Array<T> values(tensor.type(), tensor.shape());
        std::ranges::copy(widen<T>(tensor), values.begin());
        const T fresh = std::is_same_v<T, double> ? static_cast<T>(dice_.real()) : static_cast<T>(dice_.integer());
        if (dice_.one_in(4)) std::ranges::fill(values, fresh);
        if (values.size() > 0) values[dice_.below(values.size())] = fresh;
        return Tensor(values);
      });
    });
  }

  void reshape_one() {
    if (tensors_.empty()) return;
    edit(*dice_.pick(tensors_), [&](const Tensor& tensor) {
      Shape shape = tensor.shape();
      if (shape.empty() || dice_.one_in(4)) {
        shape.insert(shape.begin() + dice_.below(shape.size() + 1), dice_.below(3));
      } else if (dice_.one_in(3)) {
        shape.erase(shape.begin() + dice_.below(shape.size()));
      } else {
        dice_.pick(shape) = dice_.integer();
      }
      return refilled(tensor, shape);
    });
  }

  // Operands that agreed on a size still do.
  void resize_everywhere() {
    if (tensors_.empty()) return;
    const auto& dims = dice_.pick(tensors_)->dims();
    if (dims.empty()) return;
    const int64_t before = dice_.pick(dims);
    const int64_t after = dice_.one_in(2) ? dice_.below(2) : dice_.one_in(2) ? dice_.below(70) : dice_.integer();
    for (onnx::TensorProto* proto : tensors_) {
      edit(*proto, [&](const Tensor& tensor) {
        Shape shape = tensor.shape();
        std::ranges::replace(shape, before, after);
        return refilled(tensor, shape);
      });
    }
  }

  void retype() {
    if (tensors_.empty()) return;
    const int before = dice_.pick(tensors_)->data_type();
    const auto after = static_cast<ElementType>(1 + dice_.below(kElementTypeCount - 1));
    const bool all = !dice_.one_in(4);
    for (onnx::TensorProto* proto : tensors_) {
      if (proto->data_type() != before || (!all && dice_.one_in(2))) continue;
      edit(*proto, [&](const Tensor& tensor) {
        return is_numeric(after) && is_numeric(tensor.type()) ? converted(tensor, after)
                                                              : Tensor::zeros(after, tensor.shape());
      });
    }
  }

  void change_operands() {
    if (nodes_.empty() || tensors_.empty()) return;
    onnx::NodeProto& node = *dice_.pick(nodes_);
    const std::string name = dice_.one_in(3) ? "" : dice_.pick(tensors_)->name();
    if (dice_.one_in(4)) return node.add_output(text("extra", node.output_size()));
    (node.input().empty() || dice_.one_in(2) ? *node.add_input() : dice_.pick(*node.mutable_input())) = name;
  }

  void change_opset() {
    if (model_.opset_import_size() > 0) dice_.pick(*model_.mutable_opset_import()).set_version(1 + dice_.below(28));
  }

  onnx::ModelProto& model_;
  Dice& dice_;
  std::vector<Site> sites_;
  std::vector<Site> attribute_values_;
  std::vector<onnx::TensorProto*> tensors_;
  std::vector<onnx::NodeProto*> nodes_;
  std::vector<std::string> words_;
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  Dice dice(seed);
  onnx::ModelProto model;
  std::string mutant;
  if (!dice.one_in(40) && model.ParseFromArray(data, static_cast<int>(size))) {
    ModelMutator(model, dice).mutate();
    mutant = model.SerializeAsString();
  }
  return hand_over(mutant, data, size, max_size);
}

}  // namespace assay::fuzzing
