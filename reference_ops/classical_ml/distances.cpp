#include "reference_ops/classical_ml/distances.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/base/time_limit.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

using Row = std::span<const double>;
using enum DistanceError;

template <class F>
double sum_over(Row u, Row v, const F& term) {
  double total = 0;
  for (size_t k = 0; k < u.size(); ++k) total += term(u[k], v[k]);
  return total;
}

double squared(Row u, Row v) {
  return sum_over(u, v, [](double a, double b) { return (a - b) * (a - b); });
}
double euclidean(Row u, Row v) { return std::sqrt(squared(u, v)); }
double city_block(Row u, Row v) {
  return sum_over(u, v, [](double a, double b) { return std::fabs(a - b); });
}
double chebyshev(Row u, Row v) {
  double most = 0;
  for (size_t k = 0; k < u.size(); ++k) most = std::isnan(u[k] - v[k]) ? NAN : std::max(most, std::fabs(u[k] - v[k]));
  return most;
}
double canberra(Row u, Row v) {
  return sum_over(
      u, v, [](double a, double b) { return a == 0 && b == 0 ? 0 : std::fabs(a - b) / (std::fabs(a) + std::fabs(b)); });
}
double bray_curtis(Row u, Row v) {
  return city_block(u, v) / sum_over(u, v, [](double a, double b) { return std::fabs(a + b); });
}
double hamming(Row u, Row v) { return sum_over(u, v, std::not_equal_to()) / u.size(); }
double cosine(Row u, Row v) {
  const double norms = std::sqrt(sum_of_squares(u)) * std::sqrt(sum_of_squares(v));
  return 1 - std::clamp(sum_over(u, v, std::multiplies()) / norms, -1.0, 1.0);
}
double jensen_shannon(Row u, Row v) {
  const auto entropy = [](double p, double mean) { return p < 0 ? INFINITY : p == 0 ? 0 : p * math::log(p / mean); };
  const auto term = [=](double p, double q) { return entropy(p, (p + q) / 2) + entropy(q, (p + q) / 2); };
  return std::sqrt(std::max(sum_over(u, v, term), 0.0) / 2);
}

// Of rows of 0 and 1: the positions at which both are true, one is, and none is.
struct Agreement {
  Agreement(Row u, Row v)
      : all(u.size()), both(sum_over(u, v, std::multiplies())), left(sum(u) - both), right(sum(v) - both) {}
  double one() const { return left + right; }
  double none() const { return all - both - one(); }

  double all, both, left, right;
};

double dice(Agreement n) { return n.one() / (2 * n.both + n.one()); }
double jaccard(Agreement n) { return n.one() == 0 ? 0 : n.one() / (n.both + n.one()); }
double kulsinski(Agreement n) { return (n.one() - n.both + n.all) / (n.one() + n.all); }
double rogers_tanimoto(Agreement n) { return 2 * n.one() / (n.all + n.one()); }
double russell_rao(Agreement n) { return (n.all - n.both) / n.all; }
double sokal_sneath(Agreement n) { return 2 * n.one() / (n.both + 2 * n.one()); }
double yule(Agreement n) {
  return n.left * n.right == 0 ? 0 : 2 * n.left * n.right / (n.both * n.none() + n.left * n.right);
}

template <double (*kFormula)(Agreement)>
double counted(Row u, Row v) {
  return kFormula({u, v});
}

// Each of these changes the rows of both inputs in place, and gives the conditioning of that change.

std::span<double> row_of(const Array<double>& rows, int64_t i) { return rows.span(i * rows.dim(1), rows.dim(1)); }

double to_truth(const Node& node, const Array<double>& rows) {
  if (std::ranges::any_of(rows, [](double x) { return x != 0 && x != 1; })) {
    node.unspecified("in a metric for booleans, anything but zero is true");
  }
  for (double& x : rows) x = x != 0 ? 1 : 0;
  return 1;
}

double to_shares(const Node&, const Array<double>& rows) {
  for (int64_t i = 0; i < rows.dim(0); ++i) {
    const double total = sum(row_of(rows, i));
    for (double& x : row_of(rows, i)) x /= total;
  }
  return 1;
}

double centre_rows(const Node&, const Array<double>& rows) {
  double conditioning = 1;
  for (int64_t i = 0; i < rows.dim(0); ++i) {
    const std::span<double> row = row_of(rows, i);
    const double mean = sum(row) / row.size(), before = sum_of_squares(row);
    for (double& x : row) x -= mean;
    const double after = sum_of_squares(row);
    if (after > 0) conditioning = std::max(conditioning, std::sqrt(before / after));
  }
  return conditioning;
}

// Gives each column a sample variance of 1, having first removed from it the columns before it if they must not
// correlate.
template <bool kDecorrelates>
double whiten(const Node& node, const Array<double>& rows) {
  const double freedom = rows.dim(0) - 1.0;
  require(!kDecorrelates || rows.dim(0) > rows.dim(1), "the covariance of ", rows.dim(0), " rows in ", rows.dim(1),
          " dimensions has no inverse");
  const Array<double> columns(clone(transpose(rows, {1, 0}), ElementType::kFloat64));
  double conditioning = centre_rows(node, columns), collinearity = 1;
  for (int64_t k = 0; k < columns.dim(0); ++k) {
    check_time();
    const std::span<double> column = row_of(columns, k);
    const double before = sum_of_squares(column);
    for (int64_t j = 0; kDecorrelates && j < k; ++j) {
      const Row other = row_of(columns, j);
      const double share = sum_over(column, other, std::multiplies()) / freedom;
      for (size_t i = 0; i < column.size(); ++i) column[i] -= share * other[i];
    }
    const double after = sum_of_squares(column);
    collinearity += kDecorrelates ? before / after : 0;
    for (double& x : column) x /= std::sqrt(after / freedom);
  }
  std::ranges::copy(widen<double>(transpose(columns, {1, 0})), rows.begin());
  return conditioning * conditioning * collinearity * (1 + std::sqrt(rows.dim(0)));
}

struct Metric {
  std::string_view name;
  double (*distance)(Row, Row);
  DistanceError error = kRelative;
  double (*prepare)(const Node&, const Array<double>& rows) = nullptr;
};

constexpr Metric kMetrics[] = {
    {"sqeuclidean", squared, kSquare},
    {"euclidean", euclidean, kRootOfSquare},
    {"minkowski", euclidean, kRootOfSquare},
    {"wminkowski", euclidean, kRootOfSquare},
    {"seuclidean", euclidean, kRootOfSquare, whiten<false>},
    {"mahalanobis", euclidean, kRootOfSquare, whiten<true>},
    {"cityblock", city_block},
    {"chebyshev", chebyshev},
    {"canberra", canberra},
    {"braycurtis", bray_curtis},
    {"hamming", hamming},
    {"cosine", cosine, kFromOne},
    {"correlation", cosine, kFromOne, centre_rows},
    {"jensenshannon", jensen_shannon, kRootOfEntropy, to_shares},
    {"matching", hamming, kRelative, to_truth},
    {"dice", counted<dice>, kRelative, to_truth},
    {"jaccard", counted<jaccard>, kRelative, to_truth},
    {"kulsinski", counted<kulsinski>, kRelative, to_truth},
    {"rogerstanimoto", counted<rogers_tanimoto>, kRelative, to_truth},
    {"sokalmichener", counted<rogers_tanimoto>, kRelative, to_truth},
    {"russellrao", counted<russell_rao>, kRelative, to_truth},
    {"sokalsneath", counted<sokal_sneath>, kRelative, to_truth},
    {"yule", counted<yule>, kRelative, to_truth},
};

const Metric& metric_of(const Node& node) {
  const Metric* metric = std::ranges::find(kMetrics, node.string("metric"), &Metric::name);
  require(metric != std::end(kMetrics), "attribute 'metric' is '", node.string("metric"),
          "', which is not a known metric");
  return *metric;
}

void cdist(Node& node) {
  const Points points = read_points(node);
  const auto distance = metric_of(node).distance;
  const int64_t columns = points.b.dim(0);
  const Array<double> y(node.input(0).type(), {points.a.dim(0), columns});
  parallel_for(y.size(), points.a.dim(1), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = distance(row_of(points.a, i / columns), row_of(points.b, i % columns));
  });
  node.output(y);
}

const Family kDistances("distances", [](Registry& registry) {
  registry.add("com.microsoft.CDist", 1, cdist);
  registry.declare({"com.microsoft.CDist"}, {.weights = {1}});
});

}  // namespace

Points read_points(const Node& node) {
  const Tensor &a = node.input(0), &b = node.input(1);
  require(a.rank() == 2 && b.rank() == 2 && a.dim(1) == b.dim(1),
          "the inputs must be matrices with the same number of columns, not of shapes ", a.shape(), " and ", b.shape());
  if (!is_floating(a.type())) unsupported("cannot measure distances in ", a.type());
  const Metric& metric = metric_of(node);
  const Array<double> rows(clone(concatenate({a, b}, 0), ElementType::kFloat64));
  const double conditioning = metric.prepare != nullptr && rows.size() > 0 ? metric.prepare(node, rows) : 1;
  return {Array<double>(rows.part(0, a.shape())), Array<double>(rows.part(a.size(), b.shape())), metric.error,
          conditioning};
}

}  // namespace assay
