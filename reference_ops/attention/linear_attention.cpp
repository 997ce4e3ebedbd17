#include <algorithm>
#include <cmath>

#include "reference_ops/attention/heads.h"
#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/checks.h"
#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int kStateInput = 3;
constexpr int kDecayInput = 4;
constexpr int kBetaInput = 5;

using Vector = std::span<double>;

// The state of one head: a row for each element of a key, a column for each element of a value.
struct State {
  double* elements;
  size_t columns;

  void scale_rows(Vector factors) const {
    for_each_element(factors, [](double factor, double& element, size_t) { element *= factor; });
  }
  void add_outer_product(Vector key, Vector value) const {
    for_each_element(key, [value](double k, double& element, size_t j) { element = std::fma(k, value[j], element); });
  }
  // sums = weights^T S
  void retrieve(Vector weights, Vector sums) const {
    std::ranges::fill(sums, 0);
    for_each_element(weights, [sums](double w, double& element, size_t j) { sums[j] = std::fma(w, element, sums[j]); });
  }

  template <class F>
  void for_each_element(Vector per_row, F visit) const {
    vectorized([per_row, visit, start = elements, width = columns] {
      for (size_t i = 0; i < per_row.size(); ++i) {
        const double of_row = per_row[i];
        for (size_t j = 0; j < width; ++j) visit(of_row, start[i * width + j], j);
      }
    });
  }
};

// `decay` or `beta`, whose last dimension is the number of heads or else `other_width`.
std::optional<Heads> read_gate(const Node& node, int i, std::string_view name, bool needed, const Heads& values,
                               int64_t other_width) {
  require(node.has_input(i) == needed, "update rule '", node.string("update_rule"), needed ? "' needs" : "' takes no",
          " input '", name, "'");
  if (!needed) return std::nullopt;
  const Tensor& gate = node.input(i);
  const Shape per_head = {values.batch, values.length, values.heads},
              other = {values.batch, values.length, other_width};
  require(gate.shape() == per_head || gate.shape() == other, "input '", name, "' has shape ", gate.shape(),
          ", but needs ", per_head, " or ", other);
  return Heads(gate.dim(2) == 1 ? broadcast_to(gate, per_head) : gate, values.heads);
}

// There is a state for each value head. Either several query heads read one state, or several states share a query and
// key head.
struct Sharing {
  int64_t readers_per_state;
  int64_t states_per_key;
};

Sharing check_heads(const Heads& queries, const Heads& keys, const Heads& values, bool values_have_own_count) {
  require(queries.is_packed() && keys.is_packed() && values.is_packed(), "query, key and value must have rank 3");
  require(queries.length == keys.length, "there are ", queries.length, " queries for ", keys.length, " keys");
  if (!values_have_own_count) return {group_size(queries, keys, values), 1};
  require(group_size(queries, keys, keys) == 1 && values.heads % keys.heads == 0,
          "with 'v_num_heads', 'kv_num_heads' must divide it and equal 'q_num_heads'");
  require(values.batch == keys.batch && values.length == keys.length, "keys of shape ", keys.tensor.shape(),
          " and values of shape ", values.tensor.shape(), " differ in batch size or length");
  return {1, values.heads / keys.heads};
}

void linear_attention(Node& node) {
  enum class Rule { kLinear, kGated, kDelta, kGatedDelta };
  const auto rule = node.choice<Rule>("update_rule", {"linear", "gated", "delta", "gated_delta"});
  const Heads queries = read_heads(node, 0, "q_num_heads");
  const Heads keys = read_heads(node, 1, "kv_num_heads");
  const bool values_have_own_count = node.flag("v_num_heads");
  const Heads values = read_heads(node, 2, values_have_own_count ? "v_num_heads" : "kv_num_heads");
  const auto [group, states_per_key] = check_heads(queries, keys, values, values_have_own_count);
  const auto decay = read_gate(node, kDecayInput, "decay", rule == Rule::kGated || rule == Rule::kGatedDelta, values,
                               checked_multiply(values.heads, keys.size));
  const auto beta = read_gate(node, kBetaInput, "beta", rule == Rule::kDelta || rule == Rule::kGatedDelta, values, 1);
  const double scale = scale_or_default(node, queries);

  const Shape state_shape = {keys.batch, values.heads, keys.size, values.size};
  const Tensor past = node.has_input(kStateInput) ? shaped_input(node, kStateInput, "past_state", state_shape)
                                                  : Tensor::zeros(keys.tensor.type(), state_shape);
  const Array<double> states(clone(past, ElementType::kFloat64));
  Heads y = (values_have_own_count ? values : queries).allocate_like(node, values.size);
  const int64_t recorded = node.wants_output(2) ? keys.length : 0;
  Tensor history = node.allocate(past.type(), {keys.batch, recorded, values.heads, keys.size, values.size});

  const int64_t state_size = keys.size * values.size;
  parallel_for(y.tensor.size() > 0 ? keys.batch * values.heads : 0, checked_multiply(keys.length, state_size),
               [&](int64_t begin, int64_t end) {
                 const Array<double> key_sized(Shape{keys.size}), value_sized(Shape{2, values.size});
                 const Vector weights = key_sized.span(), value = value_sized.span(0, values.size),
                              sums = value_sized.span(values.size, values.size);
                 for (int64_t i = begin; i < end; ++i) {
                   const int64_t entry = i / values.heads, head = i % values.heads;
                   const State state{states.data() + i * state_size, value.size()};
                   for (int64_t t = 0; t < keys.length; ++t) {
                     check_time();
                     if (decay && keys.size > 0) {
                       read(decay->tensor, decay->offset(entry, head, t), weights.first(decay->size));
                       math::exp(weights.data(), weights.data(), decay->size);
                       std::fill(weights.begin() + decay->size, weights.end(), weights[0]);
                       state.scale_rows(weights);
                     }
                     read(keys.tensor, keys.offset(entry, head / states_per_key, t), weights);
                     read(values.tensor, values.offset(entry, head, t), value);
                     if (beta) {
                       const auto rate = element<double>(beta->tensor, beta->offset(entry, head, t));
                       state.retrieve(weights, sums);
                       for (size_t j = 0; j < value.size(); ++j) value[j] = rate * (value[j] - sums[j]);
                     }
                     state.add_outer_product(weights, value);
                     if (recorded > 0)
                       write(states.span(i * state_size, state_size), history,
                             ((entry * recorded + t) * values.heads + head) * state_size);
                     for (int64_t reader = head * group; reader < (head + 1) * group; ++reader) {
                       read(queries.tensor, queries.offset(entry, reader / states_per_key, t), weights);
                       state.retrieve(weights, sums);
                       for (double& sum : sums) sum *= scale;
                       write(sums, y.tensor, y.offset(entry, reader, t));
                     }
                   }
                 }
               });
  node.output(0, y.tensor);
  node.output(1, states);
  node.output(2, history);
}

const Family kLinearAttention("linear attention",
                              [](Registry& registry) { registry.add("LinearAttention", 27, linear_attention); });

}  // namespace
}  // namespace assay
