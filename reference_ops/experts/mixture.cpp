#include "reference_ops/experts/mixture.h"

#include "reference_ops/bounds/terms.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/experts/activation.h"
#include "reference_ops/experts/routing.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

// A projection with its bias.
class ExpertLayer {
 public:
  ExpertLayer(const Steps& steps, const ExpertWeights& weights, const ExpertProjection& projection)
      : steps_(steps), product_(weights.read(steps, projection)) {
    if (!steps.node().has_input(projection.bias_input)) return;
    bias_ = steps.input(projection.bias_input, text("fc", projection.number, "_experts_bias"),
                        {projection.experts, projection.outputs});
  }

  Tracked operator()(int64_t expert, const Tracked& rows) const {
    const Tracked product = product_(expert, rows);
    return bias_ ? steps_.with_bias(product, sliced(*bias_, 0, expert, 1), rows.value.dim(1)) : product;
  }

 private:
  const Steps& steps_;
  ExpertProduct product_;
  std::optional<Tracked> bias_;
};

// All experts: second(activation(first(x), third(x))). A gated activation may find both its operands in `first`.
class Experts {
 public:
  Experts(const Steps& steps, const ExpertWeights& weights, int64_t count, int64_t width)
      : steps_(steps), activation_(steps.node()) {
    const Node& node = steps.node();
    inner_ = weights.count(node, 2, node.input(weights.weights_inputs[1])) / count / width;
    require(inner_ > 0, "input 'fc2_experts_weights' of shape ", node.input(weights.weights_inputs[1]).shape(),
            " does not hold ", count, " matrices for tokens of size ", width);
    const bool has_third = node.has_input(weights.weights_inputs[2]);
    require(has_third || !node.has_input(weights.bias_inputs[2]),
            "input 'fc3_experts_bias' needs input 'fc3_experts_weights'");
    if (activation_.is_gated()) {
      fusion_ = node.integer("swiglu_fusion");
      require(fusion_ == 0 || ((fusion_ == 1 || fusion_ == 2) && !has_third),
              "attribute 'swiglu_fusion' must be 0, or 1 or 2 with no 'fc3_experts_weights'");
      if (fusion_ == 0 && !has_third) {
        node.deviation(
            "'fc3_experts_weights' is missing, so fc1 is read as interleaved gate and linear parts, as if "
            "'swiglu_fusion' were 1");
        fusion_ = 1;
      }
    }
    const auto read = [&](int number, int64_t outputs, int64_t inputs) {
      layers_.emplace_back(steps, weights,
                           ExpertProjection{number, weights.weights_inputs[number - 1], weights.bias_inputs[number - 1],
                                            count, outputs, inputs});
    };
    read(1, fusion_ == 0 ? inner_ : 2 * inner_, width);
    read(2, width, inner_);
    if (has_third) read(3, inner_, width);
  }

  Tracked operator()(int64_t expert, const Tracked& rows) const {
    Tracked gate = layers_[0](expert, rows);
    std::optional<Tracked> linear;
    if (layers_.size() == 3) linear = layers_[2](expert, rows);
    if (fusion_ != 0) {
      const int64_t count = rows.value.dim(0), axis = fusion_ == 1 ? 2 : 1;
      const Tracked both = reshaped(gate, fusion_ == 1 ? Shape{count, inner_, 2} : Shape{count, 2, inner_});
      gate = reshaped(sliced(both, axis, 0, 1), {count, inner_});
      linear = reshaped(sliced(both, axis, 1, 1), {count, inner_});
    }
    return layers_[1](expert, activation_(steps_, gate, linear));
  }

 private:
  const Steps& steps_;
  ExpertActivation activation_;
  int64_t inner_;
  int64_t fusion_ = 0;
  std::vector<ExpertLayer> layers_;
};

void add_rows(const Tensor& rows, const Ints& tokens, const Array<double>& totals) {
  const Array<const double> terms = widen<double>(rows);
  const int64_t width = totals.dim(1);
  for (int64_t i = 0; i < std::ssize(tokens); ++i) {
    for (int64_t j = 0; j < width; ++j) totals[tokens[i] * width + j] += terms[i * width + j];
  }
}

ExpertProduct read_plain_experts(const Steps& steps, const ExpertProjection& projection) {
  check_expert_shape(steps.node(), projection);
  return [&steps, projection, all = steps.input(projection.weights_input)](int64_t expert, const Tracked& rows) {
    const Shape shape = {projection.outputs, projection.inputs};
    const Tracked matrix = moved([&](const Tensor& t) { return t.part(expert * element_count(shape), shape); }, all);
    return steps.linear(rows, matrix, Steps::Weights::kOutputsByInputs);
  };
}

const Family kExperts("mixtures of experts", [](Registry& registry) {
  registry.add("com.microsoft.MoE", 1, [](Node& node) { node.output(mix_experts(Steps(node), kPlainExperts).value); });
  registry.declare({"com.microsoft.MoE"}, {.step = true, .kinked = true, .weights = InputSet::from(2)});
  registry.add("com.microsoft.QMoE", 1,
               [](Node& node) { node.output(mix_experts(Steps(node), kQuantizedExperts).value); });
  registry.declare(
      {"com.microsoft.QMoE"},
      {.step = true, .kinked = true, .weights = {2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 15, 16, 17, 18, 19, 20}});
});

}  // namespace

const ExpertWeights kPlainExperts = {
    {2, 4, 6}, {3, 5, 7}, [](const Node&, int, const Tensor& stored) { return stored.size(); }, read_plain_experts};

void check_expert_shape(const Node& node, const ExpertProjection& projection, int64_t bits) {
  const Shape& given = node.input(projection.weights_input).shape();
  const Shape expected = {projection.experts, projection.outputs, projection.inputs * bits / 8};
  const std::string fault = wrong_shape(text("fc", projection.number, "_experts_weights"), given, expected);
  require(projection.inputs * bits % 8 == 0, "a row of ", projection.inputs, " weights of ", bits,
          " bits does not fill whole bytes");
  if (given == expected) return;
  require(projection.outputs * bits % 8 == 0 &&
              given == Shape{projection.experts, projection.inputs, projection.outputs * bits / 8},
          fault);
  node.deviation(fault);
}

Tracked mix_experts(const Steps& steps, const ExpertWeights& weights) {
  using namespace bound_terms;
  const Node& node = steps.node();
  const Tensor& x = node.input(0);
  require((x.rank() == 2 || x.rank() == 3) && x.dim(-1) > 0,
          "the input must have rank 2 or 3 and a hidden size above 0, not shape ", x.shape());
  const int64_t width = x.dim(-1), tokens = x.size() / width, count = node.input(1).dim(-1);
  const Routing routing = route_tokens(steps, tokens, count);
  const Experts experts(steps, weights, count, width);
  const Tracked rows = reshaped(steps.input(0), {tokens, width});

  const bool bounds = steps.budget() != nullptr;
  const Array<double> y(x.type(), {tokens, width}), worst(Shape{bounds ? tokens : 0, width}), variance(worst.shape());
  for (int64_t expert = 0; expert < std::ssize(routing.experts); ++expert) {
    const Assignment& assigned = routing.experts[expert];
    if (assigned.tokens.empty()) continue;
    const Tracked term =
        steps.product(assigned.weights, experts(expert, looked_up(rows, assigned.tokens, "router_probs")));
    add_rows(term.value, assigned.tokens, y);
    if (!bounds) continue;
    // Each of the partial sums that a term enters may be stored.
    const auto with_sums = [stored = StorageError(x.type()), sums = node.integer("k") - 1.0](
                               double value, double error) { return error + sums * stored(value); };
    const auto squared = [stored = StorageError(x.type()), sums = node.integer("k") - 1.0](double value, double error) {
      return error * error + sums * stored(value) * stored(value);
    };
    add_rows(each(with_sums, term.value, term.worst()), assigned.tokens, worst);
    add_rows(each(squared, term.value, term.typical()), assigned.tokens, variance);
  }
  Tracked result{y, std::nullopt, true};
  if (bounds) {
    for (const int64_t token : routing.doubtful_tokens) std::ranges::fill(worst.span(token * width, width), kNoDemand);
    const auto typical = [](double most, double square) {
      return most < kNoDemand ? std::min(most, std::sqrt(square)) : most;
    };
    result.errors = {worst, each(typical, worst, variance)};
  }
  return reshaped(result, x.shape());
}

}  // namespace assay
