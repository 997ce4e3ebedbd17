#include <algorithm>
#include <cmath>
#include <deque>
#include <tuple>

#include "reference_ops/core/registry.h"
#include "reference_ops/linear_algebra/einsum_equation.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/lanes/fold.h"
#include "reference_ops/primitives/map.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {
namespace {

// The next pair is sought among this many operands, so that planning takes linear time.
constexpr size_t kCandidates = 16;

// A tensor whose axes have distinct labels, and sizes above 1.
struct Operand {
  Tensor tensor;
  Ints labels;

  bool has(int64_t label) const { return std::ranges::find(labels, label) != labels.end(); }

  Tensor arranged(const Ints& order) const {
    Ints permutation;
    for (const int64_t label : order) permutation.push_back(std::ranges::find(labels, label) - labels.begin());
    return transpose(tensor, permutation);
  }
  int64_t cost_of_arranging(const Ints& order) const { return order == labels ? 0 : tensor.size(); }
};

// Drops the axes of size 1, and takes the diagonal of each repeated label.
Operand simplified(const Tensor& tensor, const Ints& labels) {
  const Ints strides = row_major_strides(tensor.shape());
  Ints distinct;
  Shape shape;
  Layout diagonal;
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    if (tensor.shape()[axis] == 1) continue;
    const size_t position = std::ranges::find(distinct, labels[axis]) - distinct.begin();
    if (position == distinct.size()) {
      distinct.push_back(labels[axis]);
      shape.push_back(tensor.shape()[axis]);
      diagonal.strides.push_back(0);
    }
    diagonal.strides[position] += strides[axis];
  }
  return {element_count(shape) == tensor.size() ? tensor.reshaped(shape) : extract(tensor, shape, diagonal), distinct};
}

// The labels of a product of two operands: [batch, rows, summed] x [batch, summed, columns].
struct Roles {
  Ints batch, rows, summed, columns;

  Ints left() const { return joined(joined(batch, rows), summed); }
  Ints right() const { return joined(joined(batch, summed), columns); }
  Ints result() const { return joined(joined(batch, rows), columns); }
};

// Contracts operands two at a time. Intermediate results are not rounded.
class Contraction {
 public:
  Contraction(const Node& node, const EinsumEquation& equation) : node_(node), equation_(equation) {
    for (int i = 0; i < node.input_count(); ++i) add(simplified(node.input(i), equation.inputs[i]));
    for (const int64_t label : equation.output) ++uses_[label];
    for (Operand& operand : operands_) sum_private_labels(operand);
  }

  Operand run() {
    while (operands_.size() > 1) {
      const auto [i, j] = best_pair();
      const Operand a = operands_[i];
      const Operand b = operands_[j];
      Operand product = copying_cost(b, a) < copying_cost(a, b) ? contract(b, a) : contract(a, b);
      operands_.erase(operands_.begin() + j);
      operands_.erase(operands_.begin() + i);
      for (const int64_t label : joined(a.labels, b.labels)) --uses_[label];
      add(std::move(product));
    }
    return operands_.front();
  }

 private:
  void add(Operand operand) {
    for (const int64_t label : operand.labels) ++uses_[label];
    operands_.push_front(std::move(operand));
  }

  ElementType type() const { return node_.input(0).type(); }

  Tensor wide(Shape shape) const {
    return {type(), is_floating(type()) ? ElementType::kFloat64 : ElementType::kUint64, std::move(shape)};
  }

  Tensor summed_over(const Tensor& tensor, const Ints& axes) const {
    return with_ring(type(), [&]<class T>() { return fold<T>(tensor, axes, Fold::kSum).declared_as(type()); });
  }

  // Those that no other operand has, nor the output.
  void sum_private_labels(Operand& operand) const {
    Ints axes;
    Ints kept;
    for (int64_t axis = 0; axis < operand.tensor.rank(); ++axis) {
      const int64_t label = operand.labels[axis];
      uses_.at(label) == 1 ? axes.push_back(axis) : kept.push_back(label);
    }
    if (!axes.empty()) operand = {summed_over(operand.tensor, axes).reshaped(equation_.shape_of(kept)), kept};
  }

  Roles roles_of(const Operand& a, const Operand& b) const {
    Roles roles;
    for (const int64_t label : a.labels) {
      (!b.has(label) ? roles.rows : uses_.at(label) > 2 ? roles.batch : roles.summed).push_back(label);
    }
    for (const int64_t label : b.labels) {
      if (!a.has(label)) roles.columns.push_back(label);
    }
    return roles;
  }

  double volume(const Ints& labels) const {
    double product = 1;
    for (const int64_t label : labels) product *= equation_.sizes.at(label);
    return product;
  }

  // The pair that shrinks the data most, then the cheapest; an outer product only where nothing is shared.
  std::pair<size_t, size_t> best_pair() const {
    std::pair<size_t, size_t> best = {0, 1};
    std::tuple<bool, double, double> best_score = {true, HUGE_VAL, HUGE_VAL};
    for (size_t j = 1; j < std::min(operands_.size(), kCandidates); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const Roles roles = roles_of(operands_[i], operands_[j]);
        const double size = volume(roles.result());
        const std::tuple score = {roles.batch.empty() && roles.summed.empty(),
                                  size - operands_[i].tensor.size() - operands_[j].tensor.size(),
                                  size * volume(roles.summed)};
        if (score < best_score) std::tie(best, best_score) = std::pair(std::pair(i, j), score);
      }
    }
    return best;
  }

  double copying_cost(const Operand& a, const Operand& b) const {
    const Roles roles = roles_of(a, b);
    const bool output_moves = operands_.size() == 2 && roles.result() != equation_.output;
    return a.cost_of_arranging(roles.left()) + b.cost_of_arranging(roles.right()) +
           (output_moves ? volume(roles.result()) : 0);
  }

  Operand contract(const Operand& a, const Operand& b) const {
    const Roles roles = roles_of(a, b);
    const auto count = [&](const Ints& labels) { return element_count(equation_.shape_of(labels)); };
    const int64_t batch = count(roles.batch), rows = count(roles.rows), depth = count(roles.summed),
                  columns = count(roles.columns);
    const Tensor left = a.arranged(roles.left()).reshaped({batch, rows, depth});
    const Tensor right = b.arranged(roles.right()).reshaped({batch, depth, columns});
    const auto allocate = [&, shape = Shape{batch, rows, columns}] {
      return operands_.size() == 2 ? node_.allocate(type(), shape) : wide(shape);
    };
    // An outer product or a batch of dot products would leave a matrix product's tiles all but empty.
    const Tensor product = depth == 1 ? multiplied(allocate(), left, right)
                           : rows == 1 && columns == 1
                               ? summed_over(multiplied(wide(left.shape()), left, right.reshaped(left.shape())), {2})
                               : matmul(allocate(), left, right);
    return {product.reshaped(equation_.shape_of(roles.result())), roles.result()};
  }

  Tensor multiplied(const Tensor& result, const Tensor& a, const Tensor& b) const {
    return with_ring(type(), [&]<class T>() { return map<T, T, T>(result, std::multiplies(), a, b); });
  }

  const Node& node_;
  const EinsumEquation& equation_;
  std::deque<Operand> operands_;
  std::map<int64_t, int64_t> uses_;  // how many operands have each label, the output included
};

void einsum(Node& node) {
  const EinsumEquation equation(node);
  const ElementType type = node.input(0).type();
  if (!is_floating(type) && !is_integer(type)) refuse_arithmetic(type);
  const Shape shape = equation.shape_of(equation.output);
  if (std::ranges::any_of(node.inputs(), [](const Tensor& operand) { return operand.size() == 0; })) {
    return node.output(Tensor::zeros(type, shape));
  }
  const Operand result = Contraction(node, equation).run();
  Ints order = equation.output;
  std::erase_if(order, [&](int64_t label) { return !result.has(label); });
  node.output(result.arranged(order).reshaped(shape));
}

const Family kEinsum("matrix products", [](Registry& registry) { registry.add("Einsum", 12, einsum); });

}  // namespace
}  // namespace assay
