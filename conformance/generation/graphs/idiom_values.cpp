#include "conformance/generation/graphs/idiom_values.h"

#include "interpreter/formats/tensor_proto.h"
#include "interpreter/formats/type_proto.h"
#include "reference_ops/primitives/convert.h"

namespace assay {

IdiomValues::IdiomValues(GrowingGraph& graph, const onnx::GraphProto& idiom, const GraphValue* anchor)
    : graph_(graph), random_(graph.random()), idiom_(idiom), anchor_(anchor) {
  using enum ElementType;
  const ElementType own = anchor != nullptr ? anchor->type() : graph.style().type;
  types_[kFloat32] = is_numeric(own) && own != kBool ? own : kFloat32;
  types_[kFloat64] = own != kFloat32 ? kFloat32 : one_of(random_, {kFloat16, kFloat16, kFloat64});
  types_[kInt16] = one_of(random_, {kInt32, kInt64, kInt8, kUint8, kBool, kFloat16, kFloat32, kFloat64});
  types_[kUint16] = one_of(random_, {kInt32, kInt64, kInt8, kUint8, kBool, kFloat16, kFloat32, kFloat64});
  for (const ElementType codes : {kUint8, kInt8}) {
    const bool is_rare = graph.style().allows_rare_types && graph.style().opset >= 21 && random_.chance();
    types_[codes] =
        is_rare ? one_of(random_, {kInt16, kUint16, kInt4, kUint4}) : one_of(random_, {codes, kInt8, kUint8});
  }
  const auto& dimensions = idiom.input(0).type().tensor_type().shape().dim();
  if (dimensions.empty() || !random_.chance(0.2)) return;
  leading_size_ = dimensions[0].dim_param();
  extra_rank_ = anchor != nullptr ? anchor->tensor().rank() - dimensions.size() : one_of(random_, {-1, -1, 1});
}

ValueType IdiomValues::type_declared(const onnx::ValueInfoProto& declaration) const {
  ValueType type = type_from_proto(declaration.type());
  if (!type.shape || leading_size_.empty()) return type;
  const auto leading = std::ranges::find(*type.shape, leading_size_, &Dimension::name);
  if (leading == type.shape->end()) return type;
  if (extra_rank_ == -1) type.shape->erase(leading);
  if (extra_rank_ == 1) type.shape->insert(leading, Dimension{-1, leading_size_ + "'"});
  return type;
}

ElementType IdiomValues::actual_type(ElementType written) const {
  const auto found = types_.find(written);
  return found == types_.end() ? written : found->second;
}

const onnx::ValueInfoProto* IdiomValues::declaration_of(const std::string& name) const {
  for (const auto* list : {&idiom_.input(), &idiom_.value_info()}) {
    const auto found = std::ranges::find(*list, name, &onnx::ValueInfoProto::name);
    if (found != list->end()) return &*found;
  }
  return nullptr;
}

bool IdiomValues::fits(const std::string& name, const GraphValue& value) {
  const onnx::ValueInfoProto* declaration = declaration_of(name);
  if (declaration == nullptr) return true;
  const ValueType declared = type_declared(*declaration);
  if (!value.is_tensor() || value.type() != actual_type(declared.element_type)) return false;
  if (!declared.shape) return true;
  if (value.tensor().rank() != std::ssize(*declared.shape)) return false;
  for (int64_t axis = 0; axis < value.tensor().rank(); ++axis) {
    const Dimension& dimension = (*declared.shape)[axis];
    Ints sizes;
    for (const Value& set : value.sets) sizes.push_back(set.tensor().dim(axis));
    const bool agrees = dimension.name.empty() ? dimension.size == sizes[0]
                                               : sizes_.try_emplace(dimension.name, sizes).first->second == sizes;
    if (!agrees) return false;
  }
  return true;
}

int64_t IdiomValues::draw_size() {
  const int64_t common = graph_.style().common_size;
  return common > 0 ? common : one_of(random_, {1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 8});
}

std::vector<Shape> IdiomValues::shapes_for(const ValueType& declared) {
  std::vector<Shape> shapes(graph_.style().data_sets);
  if (!declared.shape && anchor_ != nullptr) {
    for (size_t set = 0; set < shapes.size(); ++set) shapes[set] = anchor_->tensor(set).shape();
    return shapes;
  }
  const size_t rank = declared.shape ? declared.shape->size() : one_of(random_, {1, 2, 2, 2, 3, 3, 3, 4, 4});
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dimension dimension = declared.shape ? (*declared.shape)[axis] : Dimension();
    Ints sizes(shapes.size(), dimension.size >= 0 ? dimension.size : draw_size());
    if (!dimension.name.empty()) sizes = sizes_.try_emplace(dimension.name, sizes).first->second;
    for (size_t set = 0; set < shapes.size(); ++set) shapes[set].push_back(sizes[set]);
  }
  return shapes;
}

Tensor IdiomValues::draw_elements(const std::string& name, ElementType type, const Shape& shape) {
  const auto between = [&](double low, double high) { return draw_tensor(random_, type, shape, low, high); };
  if (name.starts_with("scale")) return between(0.01, 0.1);
  if (name.starts_with("positive")) return between(is_floating(type) ? 0.25 : 1, 3);
  if (name.starts_with("index")) return between(-1, 0);
  if (name.starts_with("zero_point")) {
    const double middle = is_signed(type) ? 0 : static_cast<double>(largest_integer(type) >> 1);
    const auto lowest = static_cast<double>(lowest_integer(type));
    const double zero_point = one_of(random_, {0.0, middle, lowest});
    return random_.chance() ? between(zero_point, zero_point) : between(middle - 20, middle + 20);
  }
  if (name.starts_with("codes")) return between(-60, 60);
  return is_floating(type) && !name.starts_with('x') ? between(-1.5, 1.5) : between(-4, 4);
}

const GraphValue& IdiomValues::make_root() {
  const ValueType declared = type_declared(idiom_.input(0));
  const Shape shape = shapes_for(declared)[0];
  anchor_ = &graph_.add_root(draw_elements(idiom_.input(0).name(), actual_type(declared.element_type), shape));
  sizes_.clear();
  fits(idiom_.input(0).name(), *anchor_);
  return *anchor_;
}

const GraphValue* IdiomValues::make(const std::string& name) {
  const auto literal = std::ranges::find(idiom_.initializer(), name, &onnx::TensorProto::name);
  if (literal != idiom_.initializer().end()) {
    const Tensor written = tensor_from_proto(*literal);
    return &graph_.add_constant(converted(written, actual_type(written.type())));
  }
  const onnx::ValueInfoProto* declaration = declaration_of(name);
  if (declaration == nullptr) return nullptr;
  const ValueType declared = type_declared(*declaration);
  const ElementType type = actual_type(declared.element_type);
  std::vector<Shape> shapes = shapes_for(declared);
  // Where the first input has a size of 1, a longer operand still broadcasts, and widens the result.
  for (size_t axis = 0; declared.shape && axis < declared.shape->size(); ++axis) {
    const bool is_one = std::ranges::all_of(shapes, [axis](const Shape& shape) { return shape[axis] == 1; });
    if (!is_one || (*declared.shape)[axis].name.empty() || !random_.chance(0.15)) continue;
    const int64_t size = random_.integer(2, 3);
    for (Shape& shape : shapes) shape[axis] = size;
  }
  if (std::ranges::count(idiom_.input(), name, &onnx::ValueInfoProto::name) == 0) {
    Shape shape = shapes[0];
    for (const Shape& other : shapes) {
      for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = other[axis] == shapes[0][axis] ? shape[axis] : 1;
    }
    return &graph_.add_constant(draw_elements(name, type, shape));
  }
  const GraphValue* known = graph_.pick([&](const GraphValue& value) {
    return &value != anchor_ && value.is_tensor() && value.type() == type && value.tensor().shape() == shapes[0];
  });
  return known != nullptr && random_.chance() ? known : &graph_.add_input(draw_elements(name, type, shapes[0]), shapes);
}

}  // namespace assay
