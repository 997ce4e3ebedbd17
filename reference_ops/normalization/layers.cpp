#include "reference_ops/normalization/layers.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/normalization/parameters.h"
#include "reference_ops/normalization/standardization_errors.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/lanes/lanes.h"

namespace assay {
namespace {

// A scale or bias that broadcasts to the input, as a row for each lane.
class LaneOperand {
 public:
  LaneOperand(const Tensor& operand, const Shape& shape, int64_t axis) : outer_(shape.begin(), shape.begin() + axis) {
    broadcast_strides(operand.shape(), shape);
    if (element_count(shape) == 0) return;
    Shape rows = joined(Shape(shape.size() - operand.rank(), 1), operand.shape());
    std::copy(shape.begin() + axis, shape.end(), rows.begin() + axis);
    values_ = widen<double>(broadcast_to(operand, rows));
    if (element_count(rows, 0, axis) > 1) strides_ = broadcast_strides(rows, shape);
  }

  const double* row(int64_t lane) const {
    return values_.data() + (strides_.empty() ? 0 : offset_of(unravel(lane, outer_), strides_));
  }

 private:
  Shape outer_;
  Ints strides_;  // empty where all lanes share one row
  Array<const double> values_;
};

LayerNorm read_plain_norm(const Steps& steps, Centre centre) {
  const Node& node = steps.node();
  floating_input(node);
  require(is_floating(node.input(1).type()), "the scale is ", node.input(1).type(), ", not a floating-point type");
  return {.x = steps.input(0),
          .scale = node.input(1),
          .bias = node.has_input(2) ? std::optional(node.input(2)) : std::nullopt,
          .centre = centre,
          .epsilon = node.real("epsilon"),
          .axis = node.integer("axis"),
          .statistics_type = floating_type_attribute(node, "stash_type")};
}

// It normalizes input + skip + bias. Inputs 2 and, if the mean is taken, 3 are the normalization's own scale and bias.
LayerNorm read_norm_of_sum(const Steps& steps, Centre centre) {
  const Node& node = steps.node();
  const Tensor& x = floating_input(node, 1);
  const Shape row = {x.dim(-1)};
  const auto vector = [&](int input) { return parameter(node, input, row).reshaped(row); };
  require(node.input(1).rank() > 0 && node.input(1).dim(-1) == row[0] &&
              broadcast_shapes(node.input(1).shape(), x.shape()) == x.shape(),
          "input 'skip' has shape ", node.input(1).shape(), ", which does not fit the input's ", x.shape());
  std::vector<Tracked> terms = {steps.input(0), steps.input(1)};
  const int added_bias = centre == Centre::kMean ? 4 : 3;
  if (node.has_input(added_bias)) terms.push_back(reshaped(steps.input(added_bias), vector(added_bias).shape()));
  return {.x = steps.sum(terms),
          .scale = vector(2),
          .bias = centre == Centre::kMean && node.has_input(3) ? std::optional(vector(3)) : std::nullopt,
          .centre = centre,
          .epsilon = node.real("epsilon"),
          .mean_output = 1,
          .inverse_deviation_output = 2,
          .x_output = 3};
}

const Family kLayerNormalization("normalization", [](Registry& registry) {
  registry.add("LayerNormalization", 17, layer_norm_kernel<read_layer_norm>);
  registry.add("RMSNormalization", 23, layer_norm_kernel<read_rms_norm>);
  registry.add("SimplifiedLayerNormalization", 1, layer_norm_kernel<read_simplified_norm>);
  registry.declare({"LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"}, {.weights = {1, 2}});
  registry.add("com.microsoft.SkipLayerNormalization", 1, layer_norm_kernel<read_skip_norm>);
  registry.add("com.microsoft.SkipSimplifiedLayerNormalization", 1, layer_norm_kernel<read_skip_simplified_norm>);
  registry.declare({"com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"},
                   {.weights = {2, 3, 4}});
});

}  // namespace

void normalize_layers(Node& node, const LayerNorm& norm) {
  const Tensor& x = norm.x.value;
  const int64_t axis = normalize_axis(norm.axis, x.rank());
  const LaneOperand scale(norm.scale, x.shape(), axis);
  const LaneOperand bias(norm.bias.value_or(make_scalar(ElementType::kFloat64, -0.0)), x.shape(), axis);

  const auto wants = [&](std::optional<int> output) { return output && node.wants_output(*output); };
  const bool saves = wants(norm.mean_output) || wants(norm.inverse_deviation_output);
  Shape saved_shape = x.shape();
  std::fill(saved_shape.begin() + axis, saved_shape.end(), saves ? 1 : 0);
  const Array<double> mean(norm.statistics_type, saved_shape);
  const Array<double> inverse_deviation(norm.statistics_type, saved_shape);
  if (x.size() == 0 && mean.size() > 0) {
    node.unspecified("the mean and variance over an empty axis are NaN");
    for (int64_t i = 0; i < mean.size(); ++i) mean[i] = inverse_deviation[i] = std::nan("");
  }

  const bool has_huge_bias = norm.bias && std::ranges::any_of(widen<double>(*norm.bias), can_undo_overflow);
  const auto normalize = [&](int64_t lane, std::span<const double> in, std::span<double> y) {
    const Standardized statistics = standardize(in, y, norm.centre, norm.epsilon);
    const double* factor = scale.row(lane);
    const double* shift = bias.row(lane);
    if (has_huge_bias) {
      for (size_t i = 0; i < y.size(); ++i) scale_and_shift(y.subspan(i, 1), factor[i], shift[i]);
    } else {
      vectorized([=] {
        for (size_t i = 0; i < y.size(); ++i) y[i] = y[i] * factor[i] + shift[i];
      });
    }
    if (!saves) return;
    mean[lane] = statistics.mean;
    inverse_deviation[lane] = statistics.inverse_deviation;
  };
  node.output(map_lanes<double, double>(node.allocate(norm.scale.type(), x.shape()), x,
                                        Lanes(x.shape(), axis, x.rank()), normalize));
  if (norm.mean_output) node.output(*norm.mean_output, Tensor(mean));
  if (norm.inverse_deviation_output) node.output(*norm.inverse_deviation_output, Tensor(inverse_deviation));
  if (norm.x_output) node.output(*norm.x_output, x);
}

LayerNorm read_layer_norm(const Steps& steps) {
  LayerNorm norm = read_plain_norm(steps, Centre::kMean);
  norm.mean_output = 1;
  norm.inverse_deviation_output = 2;
  return norm;
}

LayerNorm read_rms_norm(const Steps& steps) { return read_plain_norm(steps, Centre::kZero); }

LayerNorm read_simplified_norm(const Steps& steps) {
  LayerNorm norm = read_rms_norm(steps);
  norm.inverse_deviation_output = 1;
  return norm;
}

LayerNorm read_skip_norm(const Steps& steps) { return read_norm_of_sum(steps, Centre::kMean); }
LayerNorm read_skip_simplified_norm(const Steps& steps) { return read_norm_of_sum(steps, Centre::kZero); }

Tracked rms_normalized(const Steps& steps, const Tracked& x, const Tracked& scale, double epsilon) {
  const Shape& shape = x.value.shape();
  const int64_t last = x.value.rank() - 1;
  const auto normalize = [=](int64_t, std::span<const double> in, std::span<double> y) {
    standardize(in, y, Centre::kZero, epsilon);
  };
  Tracked unit{map_lanes<double, double>(Tensor(x.value.type(), ElementType::kFloat64, shape), x.value,
                                         Lanes(shape, last), normalize),
               std::nullopt, true};
  if (steps.budget() != nullptr && x.value.size() > 0) {
    Standardization model(*steps.budget(), x, epsilon);
    model.take_statistics({last}, Centre::kZero);
    const Tensor one = bound_terms::real(1), zero = bound_terms::real(0);
    unit.errors = {model.output_error({false}, one, zero, x.value.type()),
                   model.output_error({true}, one, zero, x.value.type())};
  }
  return steps.product(unit, scale);
}

}  // namespace assay
