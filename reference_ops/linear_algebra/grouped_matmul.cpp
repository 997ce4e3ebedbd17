#include <map>

#include "reference_ops/core/checks.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/matrices/matrix_product.h"

namespace assay {
namespace {

// output[m, i] = input[m] x weights[g] + bias[g], where g = group_indices[m, i]. The rows that chose one group are
// multiplied together.
void grouped_matmul(Node& node) {
  const Tensor &x = node.input(0), &weights = node.input(1), &indices = node.input(2);
  if (!is_floating(x.type())) unsupported("the input is ", x.type(), ", not a floating-point type");
  const bool transposed = node.flag("transB");
  require(x.rank() == 2 && weights.rank() == 3 && weights.dim(transposed ? 2 : 1) == x.dim(1), "weights of shape ",
          weights.shape(), " do not fit an input of shape ", x.shape());
  require(indices.rank() == 2 && indices.dim(0) == x.dim(0), "group indices of shape ", indices.shape(),
          " do not fit an input of shape ", x.shape());
  const int64_t groups = weights.dim(0), depth = x.dim(1), columns = weights.dim(transposed ? 1 : 2);
  if (node.has_input(3)) shaped_input(node, 3, "bias", {groups, columns});
  Tensor y = node.allocate(x.type(), joined(indices.shape(), {columns}));

  struct Members {
    Ints rows;     // of the input
    Ints offsets;  // in the output
  };
  std::map<int64_t, Members> members;
  int64_t selection = 0;
  for (const int64_t group : to_integers(indices)) {
    require(group >= 0 && group < groups, "group index ", group, " is out of range for ", groups, " groups");
    members[group].rows.push_back(selection / indices.dim(1));
    members[group].offsets.push_back(selection++ * columns);
  }
  for (const auto& [group, chosen] : members) {
    const Tensor rows = take(x, 0, chosen.rows);
    const Matrix stored = Matrix::row_major(weights, group * depth * columns, weights.dim(2));
    MatrixProduct product = {rows.dim(0), depth, columns, Matrix::row_major(rows, 0, depth),
                             transposed ? stored.transposed() : stored};
    if (node.has_input(3)) product.addend = Matrix{&node.input(3), group * columns, 0, 1};
    Tensor results = Tensor::like(y, {rows.dim(0), columns});
    multiply(product, results, 0, columns);
    scatter_runs(results, chosen.offsets, columns, y);
  }
  node.output(std::move(y));
}

const Family kGroupedMatMul("matrix products", [](Registry& registry) {
  registry.add("GroupedMatMul", 29, grouped_matmul);
  registry.declare({"GroupedMatMul"}, {.weights = {1, 3}, .indices = {{.input = 2, .into = 1}}});
});

}  // namespace
}  // namespace assay
