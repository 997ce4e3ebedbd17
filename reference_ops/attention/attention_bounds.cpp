#include <algorithm>
#include <cmath>

#include "reference_ops/attention/layer.h"
#include "reference_ops/attention/tiles.h"
#include "reference_ops/bounds/storage_rounding.h"
#include "reference_ops/bounds/terms.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"

// The rule follows a backend that stores the scaled operands, the scores and the probabilities in the operands' type,
// as Attention's function body does. It works out the worst and the typical error side by side, in one pass.
namespace assay {
namespace {

using namespace bound_terms;

// The function body works out the square root of the scale in float32, whatever the operands' type.
constexpr double kScaleError = 4 * 0x1p-24;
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

// One query's scores and their errors. They end as its probabilities and the errors of those.
struct RowErrors {
  QueryBlock query;
  std::span<double> scores, worst, typical;
};

// What the typical error of a query's result needs of its weights.
struct WeightSummary {
  double score_error = kNoDemand;  // the root mean square of the scores' typical errors, under the weights
  double concentration = 1;        // the sum of the squared weights
  double count = 0;                // of the weights that are not zero
  double lean = 0;                 // the relative error of a sum in which equal terms round one way
};

class AttentionErrors {
 public:
  AttentionErrors(ErrorBudget& budget, const AttentionLayer& layer)
      : layer_(layer),
        products_(layer.products),
        y_(budget.exact(), products_.queries.heads),
        unit_(budget.unit()),
        sum_unit_(budget.sum_unit()),
        lean_(budget.worst_order()),
        stored_(products_.queries.tensor.type()),
        softmax_(layer.softmax_type == ElementType::kUndefined ? products_.queries.tensor.type() : layer.softmax_type),
        coarsest_(std::max(stored_.unit, softmax_.unit)),
        underflow_(std::max(stored_.underflow, softmax_.underflow)),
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
    // Each term is rounded four times with its operands, and the sum's roundings add like a random walk.
    const double of_term = square(2 * stored_.unit) + square(1.3 * sum_unit_) * depth();
    query_variances_ = each([of_term](double size, double error) { return of_term * size + square(error); },
                            query_squares_, layer.queries.typical());
    for_each_tile(products_, layer.mask, layer.shown.has_value(), [&](const Tile& tile) { follow_tile(tile); });
  }

 private:
  double depth() const { return static_cast<double>(products_.queries.size); }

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
      const RowErrors row{block.row(i), scores.span(i * width, width), errors.span(i * width, width),
                          typicals.span(i * width, width)};
      through_product(row, queries[i], query_errors[i], keys, key_errors);
      summaries.push_back(follow_row(tile, row, !overflows((queries[i] + query_errors[i]) * longest_key)));
    }
    through_mixture(tile, scores, errors, summaries);
  }

  // The product may be formed before it is scaled.
  bool overflows(double unscaled) const {
    return !(unscaled * std::max(1.0, std::fabs(products_.scale)) <= stored_.largest);
  }

  // The lengths of two vectors bound the sum of their products' magnitudes. `row.typical` comes as unscaled variances.
  void through_product(const RowErrors& row, double query, double query_error, std::span<const double> keys,
                       std::span<const double> key_errors) const {
    const double scale = std::fabs(products_.scale);
    const double of_terms = sum_unit_ * (depth() + 2) + 4 * stored_.unit;
    const double of_score = 3 * stored_.unit + kScaleError;
    const double typical_of_score = 2 * stored_.unit + kScaleError + sum_unit_ * std::sqrt(depth()) / 2;
    // Equal terms make a sum's roundings lean one way.
    const double of_equal_terms = lean_ * sum_unit_ * depth() / 4;
    for (size_t j = 0; j < keys.size(); ++j) {
      const double reach = query * keys[j], size = std::fabs(row.scores[j]);
      const double most = scale * (of_terms * reach + query_error * (keys[j] + key_errors[j]) + query * key_errors[j]) +
                          of_score * size;
      const double alike = size / (scale * reach + 0x1p-1000);
      const double usual = scale * std::sqrt(row.typical[j]) + (typical_of_score + of_equal_terms * alike) * size;
      row.worst[j] = overflows(reach) ? kNoDemand : most;
      row.typical[j] = usual < most && !overflows(reach) ? usual : row.worst[j];
    }
  }

  WeightSummary follow_row(const Tile& tile, const RowErrors& row, bool in_range) {
    const auto reach = [&](ScoreStage stage) {
      if (stage == layer_.shown) show(row);
    };
    reach(ScoreStage::kProduct);
    products_.cap(row.scores);
    if (products_.softcap != 0)
      add_rounding(row, 8 * unit_ + 4 * stored_.unit, 4 * unit_ * std::fabs(products_.softcap));
    reach(ScoreStage::kCapped);
    const bool sees_any = layer_.mask.apply(row.query, tile.scored, row.scores);
    add_rounding(row, 2 * coarsest_, 0);
    reach(ScoreStage::kMasked);

    const int64_t unused = tile.used.first - tile.scored.first;
    const auto used = [&](std::span<double> all) { return all.subspan(unused, tile.used.size()); };
    const double top = maximum(used(row.scores));
    const bool is_open = (!sees_any && layer_.blind_queries_are_open) || is_padding(row.query) ||
                         (sees_any && !(in_range && std::fabs(top) <= std::min(stored_.largest, softmax_.largest) / 2));
    const bool weighs = sees_any && !is_open;
    WeightSummary summary{is_open ? kNoDemand : 0};
    if (weighs) summary = through_softmax({row.query, used(row.scores), used(row.worst), used(row.typical)}, top);
    for (const std::span<double> all : {row.scores, row.worst, row.typical}) {
      const std::span<double> kept = used(all).first(weighs ? tile.used.size() : 0);
      const double rest = is_open && all.data() != row.scores.data() ? kNoDemand : 0;
      std::fill(all.begin(), kept.begin(), rest);
      std::fill(kept.end(), all.end(), rest);
    }
    reach(ScoreStage::kProbabilities);
    return summary;
  }

  static void add_rounding(const RowErrors& row, double relative, double absolute) {
    for (size_t j = 0; j < row.scores.size(); ++j) {
      const double size = std::fabs(row.scores[j]), error = size < kNoDemand ? relative * size + absolute : 0;
      row.worst[j] += error;
      row.typical[j] += error / 2;
    }
  }

  // A probability is at its highest where its own score is at its highest and all others are at their lowest. With
  // `raised` the probabilities that the highest scores would have under the exact divisor, Jensen's inequality puts
  // that at no more than raised[j] * sum(raised). It falls by less than it can rise.
  WeightSummary through_softmax(const RowErrors& row, double top) const {
    const std::span<double> p = row.scores;
    std::vector<double> raised(p.begin(), p.end());
    const double sink = layer_.sinks.empty() ? -kNoDemand : layer_.sinks[row.query.head];
    top = std::max(top, sink);
    for (size_t j = 0; j < p.size(); ++j) {
      const double of_shift = p[j] > -kNoDemand ? coarsest_ * (top - p[j]) : 0;
      row.typical[j] += of_shift / 2 + 2 * unit_;
      raised[j] += row.worst[j] + of_shift - top;
    }
    const double of_sink = std::isfinite(sink) ? coarsest_ * (2 * std::fabs(sink) + top - sink) + 2 * unit_ : 0;
    const double sunk = softmax_with_sink(layer_, row.query.head, p);
    const double highest = std::max(maximum(p), sunk);
    math::exp(raised.data(), raised.data(), std::ssize(raised));
    const double growth = sum(raised) * highest + (sunk > 0 ? sunk * math::exp(of_sink) : 0);

    WeightSummary summary{sunk * square(of_sink), sum_of_squares(p)};
    for (size_t j = 0; j < p.size(); ++j) {
      summary.score_error += p[j] > 0 ? p[j] * square(row.typical[j]) : 0;
      summary.count += p[j] > 0 ? 1 : 0;
      summary.lean += j > 0 && std::fabs(p[j] - p[j - 1]) < 2 * sum_unit_ ? std::min(sum_unit_, p[j]) / 2 : 0;
    }
    summary.score_error = std::sqrt(summary.score_error);
    const double relative = sum_unit_ * (summary.count + 2) + 8 * unit_ + 5 * coarsest_;
    const double common = summary.score_error + of_divisor(summary);
    for (size_t j = 0; j < p.size(); ++j) {
      const double rise = raised[j] > 0 ? std::min(raised[j] * highest * growth - p[j], 1.0) + underflow_ : 0;
      row.worst[j] = std::max(rise, 0.0) + relative * p[j];
      const double usual = p[j] * (row.typical[j] + common) + underflow_;
      row.typical[j] = usual < row.worst[j] && summary.score_error < 1 ? usual : row.worst[j];
    }
    return summary;
  }

  // The typical relative error that all of a row's probabilities share.
  double of_divisor(const WeightSummary& row) const {
    return sum_unit_ * std::sqrt(row.count) + lean_ * row.lean + 2 * coarsest_;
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
    for (int64_t i = 0; i < block.rows; ++i) {
      const double of_sum = sum_unit_ * (summaries[i].count + 2) + of_values, least = square(underflow_ / coarsest_);
      for (int64_t j = i * width; j < (i + 1) * width; ++j) {
        errors[j] += of_sum * p[j];
        p[j] += p[j] > 0 ? least : 0;
      }
    }
    const Array<double> most = mixture(tile, errors, value_sizes_), squares = mixture(tile, p, value_squares_);
    const Array<const double> y(y_.tensor);
    const Array<double> worst_out(worst.tensor), typical_out(typical.tensor);
    for (int64_t i = 0; i < block.rows; ++i) {
      const WeightSummary& row = summaries[i];
      const double share = std::min(1.0, row.concentration + square(kCoherence));
      const double of_terms =
          share * (square(2 * coarsest_) + square(of_values)) + square(sum_unit_) * row.count * row.concentration;
      const double of_scores = share * square(row.score_error), of_result = square(of_divisor(row));
      const int64_t offset = y_.offset(block.entry, block.head, block.first + i);
      for (int64_t k = 0, at = i * size; k < size; ++k, ++at) {
        const double result = square(y[offset + k]), limit = most[at] + moved[at];
        const double usual = std::sqrt(of_scores * std::max(squares[at] - result, 0.0) + of_terms * squares[at] +
                                       of_result * result + share * square(usually_moved[at]));
        worst_out[offset + k] = row.score_error < kNoDemand ? limit : kNoDemand;
        typical_out[offset + k] =
            usual < limit && limit < kNoDemand && row.score_error < 1 ? usual : worst_out[offset + k];
      }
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
  double unit_, sum_unit_, lean_;
  StorageError stored_, softmax_;
  double coarsest_, underflow_;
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
