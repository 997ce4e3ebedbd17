#include <algorithm>
#include <cmath>

#include "reference_ops/attention/score_errors.h"
#include "reference_ops/attention/tiles.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/lanes/lanes.h"

// The rule works out the worst and the typical error side by side, in one pass over the tiles of the scores.
namespace assay {
namespace {

using namespace bound_terms;

// The share of the keys' errors that is taken to pull one way: equal tokens round alike, and a query's own error
// reaches all its keys.
constexpr double kCoherence = 0.5;

constexpr auto square = [](double x) { return x * x; };

// Raised so that a relative error covers an underflow too, and so that a square does not vanish.
Tensor raised_squares(const Tensor& x) {
  const double least = std::max(smallest_normal(x.type()), 0x1p-400);
  return each([least](double value) { return square(std::fabs(value) < least ? least : value); }, x);
}

// The Euclidean length of each vector, from the squares of its elements.
class Lengths {
 public:
  Lengths(const Heads& layout, const Tensor& squares)
      : layout_(layout.is_packed() ? Tensor(ElementType::kFloat64, {layout.batch, layout.length, layout.heads})
                                   : Tensor(ElementType::kFloat64, {layout.batch, layout.heads, layout.length, 1}),
                layout.heads),
        lengths_(layout_.tensor.shape()) {
    if (squares.rank() == 0 || squares.size() == 0) return;
    const Tensor vectors = squares.reshaped({lengths_.size(), layout.size});
    lengths_ = Array<double>(each([](double sum) { return std::sqrt(sum); }, total(vectors, {1})));
  }

  std::vector<double> of(int64_t entry, int64_t head, KeyRange range) const {
    std::vector<double> lengths(range.size());
    for (int64_t i = 0; i < range.size(); ++i) lengths[i] = lengths_[layout_.offset(entry, head, range.first + i)];
    return lengths;
  }

 private:
  Heads layout_;
  Array<double> lengths_;
};

class AttentionErrors {
 public:
  AttentionErrors(ErrorBudget& budget, const AttentionLayer& layer)
      : layer_(layer),
        products_(layer.products),
        y_(budget.exact(), products_.queries.heads),
        sum_unit_(budget.sum_unit()),
        rows_(budget, layer),
        query_squares_(raised_squares(layer.queries.value)),
        key_squares_(raised_squares(layer.keys.value)),
        value_squares_(raised_squares(layer.values.value)),
        value_sizes_(each([least = smallest_normal(layer.values.value.type())](
                              double value) { return std::fabs(value) < least ? least : std::fabs(value); },
                          layer.values.value)),
        query_lengths_(products_.queries, query_squares_),
        key_lengths_(products_.keys, key_squares_),
        query_error_lengths_(products_.queries, each(square, layer.queries.worst())),
        key_error_lengths_(products_.keys, each(square, layer.keys.worst())),
        key_variances_(each(square, layer.keys.typical())),
        worst(Tensor(ElementType::kFloat64, y_.tensor.shape()), y_.heads),
        typical(Tensor(ElementType::kFloat64, y_.tensor.shape()), y_.heads),
        shown_worst(ElementType::kFloat64, layer.shown ? products_.score_shape() : Shape{0}),
        shown_typical(ElementType::kFloat64, shown_worst.shape()) {
    query_variances_ =
        each([of_term = rows_.term_variance()](double size, double error) { return of_term * size + square(error); },
             query_squares_, layer.queries.typical());
    for_each_tile(products_, layer.mask, layer.shown.has_value(), [&](const Tile& tile) { follow_tile(tile); });
  }

 private:
  // The tile's products of other tensors in place of the queries and keys, unscaled.
  Array<double> pairings(const Tile& tile, const Tensor& queries, const Tensor& keys) const {
    DotProductAttention other = products_;
    std::tie(other.queries.tensor, other.keys.tensor, other.scale) = std::tuple(queries, keys, 1.0);
    Array<double> sums(Tensor(ElementType::kFloat64, {tile.queries.rows, tile.scored.size()}));
    other.score(tile.queries, tile.scored, sums, 0);
    return sums;
  }

  // The tile's weighted sums of another tensor in place of the values: [rows, size].
  Array<double> mixture(const Tile& tile, const Tensor& weights, const Tensor& values) const {
    const Heads other(values, products_.values.heads);
    Array<double> sums(Tensor(ElementType::kFloat64, {tile.queries.rows, other.size}));
    multiply({tile.queries.rows,
              tile.used.size(),
              other.size,
              {&weights, tile.used.first - tile.scored.first, tile.scored.size(), 1},
              other.matrix(tile.queries.entry, products_.shared_head(tile.queries), tile.used.first)},
             sums, 0, other.size);
    return sums;
  }

  void follow_tile(const Tile& tile) {
    const QueryBlock& block = tile.queries;
    const int64_t width = tile.scored.size();
    Array<double> scores(Tensor(ElementType::kFloat64, {block.rows, width}));
    products_.score(block, tile.scored, scores, 0);
    const Array<double> errors(Tensor::like(scores, scores.shape()));
    const Array<double> typicals = pairings(tile, query_variances_, key_squares_);
    if (layer_.keys.errors) {
      std::ranges::transform(typicals, pairings(tile, query_squares_, key_variances_), typicals.begin(), std::plus());
    }
    const int64_t shared = products_.shared_head(block);
    const KeyRange rows{block.first, block.first + block.rows};
    const std::vector<double> queries = query_lengths_.of(block.entry, block.head, rows);
    const std::vector<double> query_errors = query_error_lengths_.of(block.entry, block.head, rows);
    const std::vector<double> keys = key_lengths_.of(block.entry, shared, tile.scored);
    const std::vector<double> key_errors = key_error_lengths_.of(block.entry, shared, tile.scored);
    // A score that overflows spoils its row even if it is masked.
    const KeyRange real = layer_.mask.real_keys(block.entry);
    const double longest_key = std::max(maximum(key_lengths_.of(block.entry, shared, real)), 0.0) +
                               std::max(maximum(key_error_lengths_.of(block.entry, shared, real)), 0.0);

    std::vector<WeightSummary> summaries;
    for (int64_t i = 0; i < block.rows; ++i) {
      const RowErrors row{block.row(i), tile.scored, scores.span(i * width, width), errors.span(i * width, width),
                          typicals.span(i * width, width)};
      const RowErrors followed = layer_.shown ? row : row.part(layer_.mask.visible_keys(row.query));
      const int64_t first = followed.keys.first - tile.scored.first;
      rows_.through_product(followed, queries[i], query_errors[i], keys.data() + first, key_errors.data() + first);
      row.fill_outside(followed.keys, 0);
      summaries.push_back(follow_row(followed, !rows_.overflows((queries[i] + query_errors[i]) * longest_key)));
    }
    through_mixture(tile, scores, errors, summaries);
  }

  // From the scaled products on. It leaves the probabilities and their errors in the row.
  WeightSummary follow_row(const RowErrors& row, bool in_range) {
    const auto reach = [&](ScoreStage stage) {
      if (stage == layer_.shown) show(row);
    };
    reach(ScoreStage::kProduct);
    rows_.through_cap(row);
    reach(ScoreStage::kCapped);
    const bool sees_any = rows_.through_mask(row);
    reach(ScoreStage::kMasked);

    const RowErrors visible = row.part(layer_.mask.visible_keys(row.query));
    const bool is_open = is_padding(row.query) || (sees_any ? !in_range || rows_.is_too_large(maximum(visible.scores))
                                                            : layer_.blind_queries_are_open);
    const bool weighs = sees_any && !is_open;
    const WeightSummary summary = weighs ? rows_.through_softmax(visible) : WeightSummary{is_open ? kNoDemand : 0};
    row.fill_outside(weighs ? visible.keys : KeyRange{row.keys.first, row.keys.first}, is_open ? kNoDemand : 0);
    reach(ScoreStage::kProbabilities);
    return summary;
  }

  // Errors in the scores move a result only as far as the values differ from it, so the typical error takes their
  // deviation under the weights.
  void through_mixture(const Tile& tile, const Array<double>& p, const Array<double>& errors,
                       const std::vector<WeightSummary>& summaries) {
    const QueryBlock& block = tile.queries;
    const double of_values = rounding_unit(layer_.values.value.type());
    const int64_t width = tile.scored.size(), size = y_.size;
    Array<double> moved(Shape{block.rows, size}), usually_moved = moved;
    if (layer_.values.errors) {
      moved = mixture(tile, each(std::plus(), p, errors), layer_.values.worst());
      usually_moved = mixture(tile, p, layer_.values.typical());
    }
    // A weight that underflows counts as one that is large enough to err as much.
    const double least = square(rows_.underflow() / rows_.coarsest_unit());
    for (int64_t i = 0; i < block.rows; ++i) {
      vectorized([weights = p.span(i * width, width), error = errors.data() + i * width, least,
                  of_sum = sum_unit_ * (summaries[i].count + 2) + of_values] {
        for (size_t j = 0; j < weights.size(); ++j) {
          error[j] += of_sum * weights[j];
          weights[j] += weights[j] > 0 ? least : 0;
        }
      });
    }
    const Array<double> most = mixture(tile, errors, value_sizes_), squares = mixture(tile, p, value_squares_);
    const Array<const double> y(y_.tensor);
    const Array<double> worst_out(worst.tensor), typical_out(typical.tensor);
    for (int64_t i = 0; i < block.rows; ++i) {
      const WeightSummary& row = summaries[i];
      const double share = std::min(1.0, row.concentration + square(kCoherence));
      const double of_terms = share * (square(2 * rows_.coarsest_unit()) + square(of_values)) +
                              square(sum_unit_) * row.count * row.concentration;
      const double of_scores = share * square(row.score_error), of_result = square(row.common);
      const int64_t offset = y_.offset(block.entry, block.head, block.first + i);
      const bool is_open = !(row.score_error < kNoDemand), is_linear = row.score_error < 1;
      vectorized([=, exact = y.data() + offset, worst_row = worst_out.data() + offset,
                  typical_row = typical_out.data() + offset, sizes = most.data() + i * size,
                  shifts = moved.data() + i * size, usual_shifts = usually_moved.data() + i * size,
                  mean_squares = squares.data() + i * size] {
        for (int64_t k = 0; k < size; ++k) {
          const double result = square(exact[k]), limit = is_open ? kNoDemand : sizes[k] + shifts[k];
          const double usual =
              std::sqrt(of_scores * std::max(mean_squares[k] - result, 0.0) + of_terms * mean_squares[k] +
                        of_result * result + share * square(usual_shifts[k]));
          worst_row[k] = limit;
          typical_row[k] = usual < limit && limit < kNoDemand && is_linear ? usual : limit;
        }
      });
    }
  }

  bool is_padding(const QueryBlock& query) const {
    return !layer_.real_queries.empty() && query.first >= layer_.real_queries[query.entry];
  }

  void show(const RowErrors& row) {
    const KeyRange judged = is_padding(row.query)         ? KeyRange{0, 0}
                            : layer_.hidden_score         ? layer_.mask.visible_keys(row.query)
                            : layer_.real_queries.empty() ? KeyRange{0, std::ssize(row.scores)}
                                                          : layer_.mask.real_keys(row.query.entry);
    for (const auto& [errors, shown] : {std::pair(row.worst, &shown_worst), std::pair(row.typical, &shown_typical)}) {
      const std::span<double> out = Array<double>(*shown).span(products_.score_offset(row.query), std::ssize(errors));
      std::ranges::fill(out, kNoDemand);
      std::ranges::copy(errors.subspan(judged.first, judged.size()), out.begin() + judged.first);
    }
  }

  const AttentionLayer& layer_;
  const DotProductAttention& products_;
  Heads y_;
  double sum_unit_;
  ScoreErrors rows_;
  Tensor query_squares_, key_squares_, value_squares_, value_sizes_;
  Lengths query_lengths_, key_lengths_, query_error_lengths_, key_error_lengths_;
  Tensor key_variances_, query_variances_;

 public:
  Heads worst, typical;
  Tensor shown_worst, shown_typical;
};

// Nothing is demanded of the rows after each sequence's last token.
void lift_cache_padding(ErrorBudget& budget, const Ints& real_rows, int output) {
  if (real_rows.empty() || !budget.node().wants_output(output)) return;
  const int64_t capacity = budget.node().result(output).tensor().dim(2);
  const Array<double> open(Shape{std::ssize(real_rows), 1, capacity, 1});
  for (int64_t i = 0; i < open.size(); ++i) open[i] = i % capacity >= real_rows[i / capacity] ? 1 : 0;
  budget.lift_demand(open, output);
}

template <LayerReader kRead>
void attention_rule(ErrorBudget& budget) {
  const Steps steps(budget);
  const AttentionLayer layer = kRead(steps);
  if (budget.exact().size() > 0 || layer.shown) {
    const AttentionErrors errors(budget, layer);
    budget.allow(0, errors.worst.tensor, errors.typical.tensor);
    budget.allow(kScoresOutput, errors.shown_worst, errors.shown_typical);
  }
  for (int i = 0; i < std::ssize(layer.presents); ++i) {
    steps.allow(1 + i, layer.presents[i]);
    lift_cache_padding(budget, layer.real_cache_rows, 1 + i);
  }
  if (layer.blind_queries_are_open) budget.covers_unspecified();
}

const BoundRules kAttentionBounds([](BoundRules& rules) {
  rules.add({"Attention", "ai.onnx.preview.FlexAttention"}, attention_rule<read_attention>);
  rules.add({"com.microsoft.GroupQueryAttention"}, attention_rule<read_group_query_attention>);
  rules.add({"com.microsoft.MultiHeadAttention"}, attention_rule<read_multi_head_attention>);
  rules.add({"com.microsoft.Attention"}, attention_rule<read_projecting_attention>);
  rules.add({"com.microsoft.QAttention"}, attention_rule<read_quantized_attention>);
});

}  // namespace
}  // namespace assay
