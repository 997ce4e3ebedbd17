#include "conformance/diagnosis/value_matching.h"

#include <onnx/onnx_pb.h>

#include <cmath>
#include <numeric>

#include "conformance/comparison/bounded.h"
#include "conformance/diagnosis/model_edits.h"
#include "conformance/diagnosis/value_errors.h"
#include "reference_ops/base/random.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

constexpr int64_t kSamples = 256;
// Fewer elements may be alike by chance.
constexpr int64_t kFewestElements = 4;
// Unrelated values are about 1 apart, or 0.7 if they are all positive.
constexpr double kFarthestMatch = 0.4;
// A namesake is another value if it is this many times as far as the nearest one.
constexpr double kFarthestNamesake = 3;
// Below this, distances are rounding and say nothing.
constexpr double kRounding = 1e-7;

bool holds_only_flags(const Tensor& tensor) {
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (const auto x = element<double>(tensor, i); x != 0 && x != 1) return false;
  }
  return true;
}

// Those in which a model holds real numbers with fewer bits than float64 has. A mask of bytes is no such use.
std::set<ElementType> narrow_types(const BatchedRun& run) {
  std::set<ElementType> types;
  const auto add = [&](ElementType type, bool holds_codes) {
    if (is_floating(type) ? info(type).bits <= 32 : holds_codes && is_integer(type) && info(type).bits <= 16)
      types.insert(type);
  };
  for (const std::string& name : names_read_from_outside(run.subject().model->graph(), run.order())) {
    const Value& value = run.given().at(name);
    add(value.element_type(),
        is_numeric_tensor(value) && value.tensor().size() > 1 && !holds_only_flags(value.tensor()));
  }
  for (const std::string& name : run.outputs_of(run.order())) {
    const NodeSpec* producer = run.spec(run.facts(name)->producer);
    add(run.facts(name)->type.element_type, producer != nullptr && traits_of(*producer).quantizes);
  }
  // Float32 is narrow only beside a model that is wholly in float64.
  if (types.size() > 1) types.erase(ElementType::kFloat32);
  return types;
}

Shape shape_of(const ValueType& type) {
  Shape shape;
  for (const Dimension& dimension : *type.shape) shape.push_back(dimension.size);
  return shape;
}

bool is_real_tensor(const ValueType& type) { return type.kind == ValueKind::kTensor && is_floating(type.element_type); }

double distance(const std::vector<double>& a, const std::vector<double>& b) {
  double apart = 0;
  double size = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    apart += (a[i] - b[i]) * (a[i] - b[i]);
    size += std::max(a[i] * a[i], b[i] * b[i]);
  }
  return std::max(std::sqrt(apart / size), kRounding);
}

// Finds the nearest of many sketches of one size without measuring the distance to each. Two sketches are at least as
// far apart as their projections on a line, so the search goes outward along that line until nothing can be nearer.
class NearestSearch {
 public:
  void add(size_t place, const std::vector<double>& samples) {
    line_.emplace(projection(samples), std::pair(place, &samples));
  }

  // The distance and the place; of equally near ones, the first. Infinity if none is within `kFarthestMatch`.
  std::pair<double, size_t> nearest(const std::vector<double>& samples) const {
    const double own = projection(samples);
    // A match is less than twice as long, so `distance` divides by less than this.
    const double scale = 3 * std::sqrt(std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0));
    std::pair<double, size_t> best(kFarthestMatch, SIZE_MAX);
    const auto may_be_nearer = [&](const auto& item) {
      if (std::fabs(item.first - own) > best.first * scale) return false;
      const std::pair found(distance(samples, *item.second.second), item.second.first);
      if (found < best) best = found;
      return true;
    };
    auto above = line_.lower_bound(own);
    auto below = std::make_reverse_iterator(above);
    while (above != line_.end() || below != line_.rend()) {
      if (above != line_.end()) above = may_be_nearer(*above) ? std::next(above) : line_.end();
      if (below != line_.rend()) below = may_be_nearer(*below) ? std::next(below) : line_.rend();
    }
    return best.second == SIZE_MAX ? std::pair(HUGE_VAL, best.second) : best;
  }

 private:
  static double projection(const std::vector<double>& samples) {
    Random signs(0, "line");
    double sum = 0;
    for (const double sample : samples) sum += signs.chance() ? sample : -sample;
    return sum / std::sqrt(samples.size());
  }

  std::multimap<double, std::pair<size_t, const std::vector<double>*>> line_;
};

}  // namespace

std::vector<size_t> pair_up(const std::vector<ValueInfo>& wanted, const std::vector<ValueInfo>& list) {
  std::vector<size_t> places;
  places.reserve(wanted.size());
  for (const ValueInfo& value : wanted)
    places.push_back(std::ranges::find(list, value.name, &ValueInfo::name) - list.begin());
  size_t spare = 0;
  for (size_t i = 0; i < places.size() && wanted.size() == list.size(); ++i) {
    if (places[i] < list.size()) continue;
    while (std::ranges::count(places, spare) > 0) ++spare;
    places[i] = spare;
  }
  return places;
}

ValueMatching::ValueMatching(const BatchedRun& first, const BatchedRun& other) : first_(first), other_(other) {
  const std::set<ElementType> ours = narrow_types(first), theirs = narrow_types(other);
  is_lossy_ = ours != theirs;
  const auto precision = [](ElementType type) { return is_floating(type) ? info(type).fraction_bits : 0; };
  for (const auto* types : {&ours, &theirs}) {
    for (const ElementType type : *types) narrowest_ = std::ranges::min(narrowest_, type, {}, precision);
  }
  if (is_lossy_) find_scales();
  match_outputs();
  match_names();
  drop_other_shapes();
  match_contents(sketches_of(first, false), sketches_of(other, true));
}

// Every operator that gives codes takes their scale and zero point side by side, after those of its operands.
void ValueMatching::find_scales() {
  const auto scalar = [&](const std::string& name) -> const Tensor* {
    const auto found = other_.given().find(name);
    const bool is_scalar =
        found != other_.given().end() && is_numeric_tensor(found->second) && found->second.tensor().size() == 1;
    return is_scalar ? &found->second.tensor() : nullptr;
  };
  for (const int position : other_.order()) {
    const onnx::NodeProto& node = other_.node(position);
    if (node.input().empty() || node.output().empty() || node.output(0).empty()) continue;
    const ElementType type = other_.facts(node.output(0))->type.element_type;
    if (!is_integer(type) || info(type).bits > 16) continue;
    if (scales_.contains(node.input(0))) scales_[node.output(0)] = scales_[node.input(0)];
    for (int i = 2; i < node.input_size(); ++i) {
      const Tensor* step = scalar(node.input(i - 1));
      const Tensor* zero_point = scalar(node.input(i));
      if (step != nullptr && zero_point != nullptr && is_floating(step->type()) && zero_point->type() == type)
        scales_[node.output(0)] = {element<double>(*step), element<double>(*zero_point)};
    }
  }
}

std::vector<ValueMatching::Sketch> ValueMatching::sketches_of(const BatchedRun& run, bool decodes) const {
  std::vector<Sketch> sketches;
  run.for_each_batch([&](const Batch& batch) {
    for (const std::string& name : run.outputs_of(batch.positions)) {
      const BatchedRun::ValueFacts& facts = *run.facts(name);
      const bool has_codes = decodes && scales_.contains(name) && facts.type.kind == ValueKind::kTensor;
      if (facts.settled || !(has_codes || is_real_tensor(facts.type))) continue;
      const Tensor& tensor = batch.values.at(name).tensor();
      if (tensor.size() < kFewestElements) continue;
      const Scale scale = has_codes ? scales_.at(name) : Scale{1, 0};
      Sketch sketch{name, tensor.size()};
      Random places(0, "sketch");
      for (int64_t i = 0; i < std::min(kSamples, tensor.size()); ++i) {
        const auto at = tensor.size() <= kSamples ? i : static_cast<int64_t>(places.bits() % tensor.size());
        const double x = (element<double>(tensor, at) - scale.zero_point) * scale.step;
        // A mask's huge values would drown the rest.
        sketch.samples.push_back(std::fabs(x) < 9000 ? x : std::isnan(x) || x < 0 ? 0 : std::min(x, 1e100));
      }
      if (std::ranges::min(sketch.samples) < std::ranges::max(sketch.samples)) sketches.push_back(std::move(sketch));
    }
  });
  return sketches;
}

void ValueMatching::match_outputs() {
  const std::vector<ValueInfo>& ours = first_.subject().outline.outputs;
  const std::vector<ValueInfo>& theirs = other_.subject().outline.outputs;
  const std::vector<size_t> places = pair_up(ours, theirs);
  for (size_t i = 0; i < ours.size(); ++i) {
    require(places[i] < theirs.size(), other_.subject().model_path.native(), ": it has no output '", ours[i].name, "'");
    matches_[ours[i].name] = theirs[places[i]].name;
  }
}

void ValueMatching::match_names() {
  for (const std::string& name : first_.outputs_of(first_.order())) {
    const ValueType& ours = first_.facts(name)->type;
    if (other_.facts(name) == nullptr || ours.kind != ValueKind::kTensor) continue;
    const ValueType& theirs = other_.facts(name)->type;
    if (theirs.kind != ValueKind::kTensor || shape_of(ours) != shape_of(theirs)) continue;
    if (ours.element_type == theirs.element_type || (is_real_tensor(ours) && is_real_tensor(theirs)))
      matches_.emplace(name, name);
  }
}

// There are many ways to write one shape or list of axes, such as [0, -1] for [2, 8]. Their readers show which it was.
void ValueMatching::drop_other_shapes() {
  std::vector<std::string> names;
  for (const auto& [name, theirs] : matches_) {
    const BatchedRun::ValueFacts* facts = first_.facts(name);
    if (facts != nullptr && facts->settled && !facts->is_output && is_integer(facts->type.element_type))
      names.push_back(name);
  }
  const Feeds theirs = other_.values(names);
  for (const auto& [name, value] : first_.values(names)) {
    if (compare(theirs.at(name), value, kEqual)) matches_.erase(name);
  }
}

// Two values match if each is the other's nearest. That also replaces a namesake which is another value, as where a
// quantizer has given a convolution's result the name of the activation that it removed, and
// drops a namesake that is the counterpart of another value, as where a tool has numbered the values anew.
void ValueMatching::match_contents(const std::vector<Sketch>& ours, const std::vector<Sketch>& theirs) {
  std::map<int64_t, NearestSearch> among_ours;  // by size
  std::map<int64_t, NearestSearch> among_theirs;
  std::map<std::pair<std::string_view, int64_t>, const Sketch*> by_name;
  for (size_t i = 0; i < ours.size(); ++i) among_ours[ours[i].size].add(i, ours[i].samples);
  for (size_t j = 0; j < theirs.size(); ++j) {
    among_theirs[theirs[j].size].add(j, theirs[j].samples);
    by_name[{theirs[j].name, theirs[j].size}] = &theirs[j];
  }
  const auto to_namesake = [&](const Sketch& sketch) {
    const auto found = by_name.find({sketch.name, sketch.size});
    return found == by_name.end() ? HUGE_VAL : distance(sketch.samples, found->second->samples);
  };
  std::map<std::string, double> taken;  // those of theirs that were matched by their contents, with the distance
  for (size_t i = 0; i < ours.size(); ++i) {
    const auto [apart, j] = among_theirs[ours[i].size].nearest(ours[i].samples);
    if (apart > kFarthestMatch || (has_match(ours[i].name) && to_namesake(ours[i]) <= kFarthestNamesake * apart))
      continue;
    if (apart > among_ours[ours[i].size].nearest(theirs[j].samples).first) continue;
    taken[theirs[j].name] = apart;
    if (!first_.facts(ours[i].name)->is_output) matches_[ours[i].name] = theirs[j].name;
  }
  for (size_t i = 0; i < ours.size(); ++i) {
    const std::string& name = ours[i].name;
    if (taken.contains(name) && to_namesake(ours[i]) > kFarthestNamesake * taken[name] && has_match(name) &&
        matches_[name] == name && !first_.facts(name)->is_output)
      matches_.erase(name);
  }
}

Feeds ValueMatching::values(const std::vector<std::string>& names) const {
  std::vector<std::string> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) wanted.push_back(matches_.at(name));
  const Feeds theirs = other_.values(wanted);
  Feeds values;
  for (size_t i = 0; i < names.size(); ++i) {
    Value& value = values[names[i]] = theirs.at(wanted[i]);
    const BatchedRun::ValueFacts* facts = first_.facts(names[i]);
    if (facts == nullptr || !is_real_tensor(facts->type) || !is_numeric_tensor(value)) continue;
    Tensor tensor = value.tensor();
    if (const auto scale = scales_.find(wanted[i]); scale != scales_.end()) {
      const auto decode = [scale = scale->second](double code) { return (code - scale.zero_point) * scale.step; };
      tensor = map<double, double>(Tensor(facts->type.element_type, tensor.shape()), decode, tensor);
    }
    if (is_floating(tensor.type())) tensor = converted(tensor, facts->type.element_type);
    value = facts->is_output ? tensor : tensor.reshaped(shape_of(facts->type));
  }
  return values;
}

}  // namespace assay
