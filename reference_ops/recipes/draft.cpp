#include "reference_ops/recipes/draft.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/complex_parts.h"

namespace assay {
namespace {

std::map<std::string, Recipe, std::less<>>& recipes() {
  static std::map<std::string, Recipe, std::less<>> all;
  return all;
}

void same_shape_recipe(Draft& draft) {
  const Shape shape = draft.shape();
  for (int i = 0; i < draft.form().min_inputs; ++i) draft.fill(i, shape);
}

int input_position(const OperatorForm& form, const std::string& name) {
  const auto found = std::ranges::find(form.inputs, name, &OperatorForm::Parameter::name);
  return found == form.inputs.end() ? -1 : static_cast<int>(found - form.inputs.begin());
}

const OperatorForm::Type* find_type(const OperatorForm::Parameter& parameter, std::string_view spelling) {
  const auto found = std::ranges::find(parameter.types, spelling, &OperatorForm::Type::spelling);
  return found == parameter.types.end() ? nullptr : &*found;
}

// 0, 1, 2 and so on, as numbers or as strings.
Tensor map_keys(int64_t count, bool as_strings) {
  if (!as_strings) return make_vector(count_up(count));
  Tensor keys(ElementType::kString, {count});
  for (int64_t i = 0; i < count; ++i) keys.mutable_strings()[i] = text(i);
  return keys;
}

Tensor special_values(ElementType type) {
  if (is_integer(type)) {
    const uint64_t top = largest_integer(type);
    return make_tensor<uint64_t>(type, {5}, {0, 1, top, top - 1, static_cast<uint64_t>(lowest_integer(type))});
  }
  const double largest = info(type).largest;
  const double normal = smallest_normal(type);
  return make_tensor<double>(
      type, {14},
      {NAN, INFINITY, -INFINITY, 0.0, -0.0, largest, -largest, normal, ulp(type, 0), 1, -1, 0.5, -1.5, 2.5});
}

}  // namespace

Tensor draw_tensor(Random& random, ElementType type, const Shape& shape, double low, double high) {
  if (type == ElementType::kString) {
    Tensor strings(type, shape);
    for (std::string& element : strings.mutable_strings())
      element = std::array{"a", "B", "cat", "", "two words", "\u00e9t\u00e9"}[random.integer(0, 5)];
    return strings;
  }
  if (info(type).kind == TypeKind::kComplex) {
    const ElementType part = type == ElementType::kComplex64 ? ElementType::kFloat32 : ElementType::kFloat64;
    return as_complex(draw_tensor(random, part, joined(shape, {2}), low, high));
  }
  const double top = is_floating(type) ? info(type).largest : static_cast<double>(largest_integer(type));
  const double bottom = type == ElementType::kFloat8E8M0 ? 0x1p-6
                        : is_floating(type)              ? -top
                                                         : static_cast<double>(lowest_integer(type));
  low = std::clamp(is_floating(type) ? low : std::ceil(low), bottom, top);
  high = std::clamp(high, low, top);
  const Array<double> elements(type, shape);
  for (double& element : elements) {
    element = is_floating(type) ? random.real(low, high)
                                : std::min(std::floor(random.real(low, std::floor(high) + 1)), std::floor(high));
  }
  return rounded(elements);
}

Recipes::Recipes(void (*add_recipes)(Recipes&)) { add_recipes(*this); }

void Recipes::add(std::initializer_list<std::string_view> ops, const Recipe& recipe) {
  for (const std::string_view op : ops) recipes().emplace(op, recipe);
}

const Recipe& Recipes::find(std::string_view op) {
  static const Recipe kDefault = same_shape_recipe;
  const auto found = recipes().find(op);
  return found == recipes().end() ? kDefault : found->second;
}

Draft::Draft(const OperatorForm& form, const std::string& first_type, Flavour flavour, Random random,
             double special_share)
    : form_(form),
      flavour_(flavour),
      random_(random),
      special_share_(special_share),
      output_count_(std::max(form.min_outputs, 1)) {
  const OperatorForm::Type* type = find_type(form.first(), first_type);
  require(type != nullptr, form.name, " does not take ", first_type);
  bound_types_[form.first().type_name] = type;
}

const std::string& Draft::op() const { return form_.name; }
int Draft::version() const { return form_.version; }
bool Draft::has_attribute(const std::string& name) const { return form_.attributes.contains(name); }
bool Draft::has_input(const std::string& name) const { return input_position(form_, name) >= 0; }
int Draft::max_inputs() const { return form_.max_inputs; }
int Draft::max_outputs() const { return form_.max_outputs; }
void Draft::skip() { throw Skipped(); }

int64_t Draft::axis(int64_t rank) {
  if (rank == 0) skip();
  const int64_t axis = between(0, rank - 1);
  return version() >= 11 && vary() ? axis - rank : axis;
}

Ints Draft::axes(int64_t rank) {
  if (rank == 0) skip();
  Ints chosen = count_up(rank);
  for (int64_t i = rank - 1; i > 0; --i) std::swap(chosen[i], chosen[between(0, i)]);
  chosen.resize(between(1, rank));
  for (int64_t& axis : chosen) axis -= version() >= 11 && vary() ? rank : 0;
  return chosen;
}

int64_t Draft::choose_axis(const Shape& shape, bool required, int64_t fallback) {
  if (!required && !vary()) return fallback;
  const int64_t chosen = axis(std::ssize(shape));
  set("axis", chosen);
  return normalize_axis(chosen, std::ssize(shape));
}

Ints Draft::shuffled(int64_t count) {
  Ints order = count_up(count);
  for (int64_t i = 1; i < count; ++i) std::swap(order[i], order[between(0, i)]);
  return order;
}

const OperatorForm::Type& Draft::bound_type(int position, bool is_output) {
  const auto& parameters = is_output ? form_.outputs : form_.inputs;
  const auto& parameter = parameters.at(std::min<size_t>(position, parameters.size() - 1));
  const OperatorForm::Type*& type = bound_types_[parameter.type_name];
  const std::string_view first = bound_types_[form_.first().type_name]->spelling;
  for (const std::string_view usual :
       std::initializer_list<std::string_view>{first, "tensor(float)", "tensor(int64)"}) {
    if (type == nullptr && is(Flavour::kPlain)) type = find_type(parameter, usual);
  }
  if (type == nullptr && fitted_ && !is_output && random_.chance(0.8))
    type = find_type(parameter, text("tensor(", info(fitted_->type()).onnx_name, ")"));
  if (type == nullptr) type = &parameter.types[between(0, std::ssize(parameter.types) - 1)];
  return *type;
}

ElementType Draft::type(int input) { return bound_type(input, false).element; }
ValueKind Draft::kind(int input) { return bound_type(input, false).kind; }
ElementType Draft::output_type(int output) { return bound_type(output, true).element; }

Shape Draft::shape(int64_t min_rank, int64_t max_rank) {
  if (fitted_ && !gave_fitted_shape_) {
    gave_fitted_shape_ = true;
    // 4 is the highest rank that is drawn by default, and no limit of the operator's.
    const bool has_no_limit = max_rank >= 4 && min_rank < max_rank;
    if (fitted_->rank() < min_rank || (fitted_->rank() > max_rank && !has_no_limit)) skip();
    if (fitted_->size() == 0 && !is(Flavour::kEmpty)) skip();
    return fitted_->shape();
  }
  int64_t rank = is(Flavour::kLowRank) ? min_rank
                 : is(Flavour::kPlain) ? std::clamp<int64_t>(3, min_rank, max_rank)
                                       : between(min_rank, max_rank);
  if (is(Flavour::kEmpty) || is(Flavour::kLarge) || is(Flavour::kSpecial))
    rank = std::clamp<int64_t>(std::max<int64_t>(rank, 2), min_rank, max_rank);
  Shape shape(rank);
  for (int64_t& dim : shape) dim = between(is(Flavour::kPlain) || is(Flavour::kSpecial) ? 2 : 1, rank > 4 ? 3 : 4);
  if (rank == 0) return shape;
  if (is(Flavour::kEmpty)) shape[between(0, rank - 1)] = 0;
  const int64_t least = is(Flavour::kLarge) ? 400 : is(Flavour::kSpecial) ? 24 : 0;
  while (element_count(shape) < least) {
    int64_t& dim = shape[std::max(between(0, rank - 1), between(0, rank - 1))];
    dim = (dim + 2) | 1;
  }
  return shape;
}

int64_t Draft::size() {
  return is(Flavour::kLarge)     ? 2 * between(3, 9) + 1
         : is(Flavour::kLowRank) ? 1
                                 : between(is(Flavour::kPlain) ? 2 : 1, 4);
}

Shape Draft::broadcastable(const Shape& full) {
  Shape shape(full.begin() + (vary() ? between(0, std::ssize(full)) : 0), full.end());
  for (int64_t& dim : shape) dim = vary() && vary() ? 1 : dim;
  return shape;
}

Tensor Draft::ordinary(ElementType type, const Shape& shape, double low, double high) {
  return draw_tensor(random_, type, shape, low, high);
}

Tensor Draft::values(ElementType type, const Shape& shape, double low, double high) {
  Tensor tensor = ordinary(type, shape, low, high);
  if (!is(Flavour::kSpecial) || !(is_floating(type) || is_integer(type))) return tensor;
  const Tensor specials = special_values(type);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (random_.chance(special_share_))
      std::copy_n(specials.bytes(between(0, specials.size() - 1)), info(type).bytes, tensor.mutable_bytes(i));
  }
  return tensor;
}

void Draft::input(int i, Value value) {
  if (i >= std::ssize(inputs_)) inputs_.resize(i + 1);
  inputs_[i] = {std::move(value)};
}

void Draft::fill(int i, const Shape& shape, double low, double high) {
  const std::string& spelled = bound_type(i, false).spelling;
  Value value = values(type(i), shape, low, high);
  if (spelled.starts_with("map(")) {
    const Tensor keys = map_keys(element_count(shape), spelled.starts_with("map(string"));
    value = Map{keys, value.tensor().reshaped(keys.shape())};
  }
  if (spelled.find("seq(") != std::string::npos) {
    Sequence sequence{type(i), {value}};
    for (int64_t more = between(1, 3); more > 0; --more) sequence.items.emplace_back(values(type(i), shape, low, high));
    value = sequence;
  }
  input(i, kind(i) == ValueKind::kOptional ? Optional{std::make_shared<const Value>(value)} : value);
}

void Draft::parameter(int i, const Tensor& value) {
  input(i, converted(value, type(i)));
  inputs_[i].constant = is(Flavour::kConstant);
}

void Draft::constant(int i, Value value) {
  input(i, std::move(value));
  inputs_[i].constant = true;
}

void Draft::set(const std::string& name, Attribute value) {
  const int position = input_position(form_, name);
  if (position < 0) {
    if (has_attribute(name)) attributes_[name] = std::move(value);
  } else if (const auto* integers = std::get_if<Ints>(&value)) {
    parameter(position, make_vector(*integers));
  } else if (const auto* reals = std::get_if<std::vector<double>>(&value)) {
    parameter(position, make_tensor(ElementType::kFloat64, {std::ssize(*reals)}, *reals));
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    parameter(position, make_scalar(ElementType::kInt64, *integer));
  } else if (const auto* real = std::get_if<double>(&value)) {
    parameter(position, make_scalar(ElementType::kFloat64, *real));
  } else {
    parameter(position, std::get<Tensor>(value));
  }
}

std::string Draft::spelling(const Value& value) {
  if (value.kind() == ValueKind::kOptional) return text("optional(", spelling(*value.optional().content), ")");
  if (value.kind() == ValueKind::kSequence) return text("seq(", info(value.element_type()).onnx_name, "[])");
  std::string dims;
  for (const int64_t dim : value.tensor().shape()) dims += text(dims.empty() ? "[" : ",", dim);
  return text(info(value.element_type()).onnx_name, dims, dims.empty() ? "" : "]");
}

}  // namespace assay
