#include "reference_ops/experts/routing.h"

#include <algorithm>
#include <cmath>

#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/reduction/softmax.h"

namespace assay {
namespace {

constexpr int kGivenWeightsInput = 14;
// The sparse mixer counts an expert as a rival of the best one if its score is within this share of that one's.
constexpr double kRivalShare = 0.02;
// onnxruntime skips an expert whose weight is no more than this.
constexpr double kNegligibleWeight = 1e-8;

// A matrix with a row for each token and a column for each expert, and how far a backend's own values may lie from it.
struct TokenTable {
  TokenTable(const Steps& steps, int input, std::string_view name, const Shape& shape) : width(shape[1]) {
    const Tracked table = steps.input(input, name, shape);
    values = widen<double>(table.value);
    errors = widen<double>(broadcast_to(table.worst(), shape));
  }

  std::span<const double> row(int64_t token) const { return values.span(token * width, width); }
  std::span<const double> error(int64_t token) const { return errors.span(token * width, width); }

  int64_t width;
  Array<const double> values, errors;
};

// One token's experts, the best first, with their weights and the errors of those.
struct Choice {
  Ints experts;
  std::vector<double> weights, errors;
  bool is_doubtful = false;
};

class Router {
 public:
  Router(const Steps& steps, int64_t tokens, int64_t experts)
      : node_(steps.node()),
        scores_(steps, 1, "router_probs", {tokens, experts}),
        k_(node_.integer("k")),
        unit_(steps.budget() != nullptr ? steps.budget()->unit() : 0),
        stored_(node_.input(0).type()),
        normalizes_(node_.flag("normalize_routing_weights")) {
    require(k_ > 0 && k_ <= experts, "attribute 'k' is ", k_, ", but there are ", experts, " experts");
    require(k_ == 2 || !node_.flag("use_sparse_mixer"), "the sparse mixer needs attribute 'k' to be 2, not ", k_);
    if (node_.has_input(kGivenWeightsInput)) {
      given_.emplace(steps, kGivenWeightsInput, "router_weights", Shape{tokens, experts});
    } else if (node_.spec().op == "QMoE" && !normalizes_ && k_ < experts && !node_.flag("use_sparse_mixer")) {
      normalizes_ = node_.reading(2,
                                  "the weights of the chosen experts are normalized to sum to 1, although "
                                  "'normalize_routing_weights' is 0") == 0;
    }
  }

  Choice choose(int64_t token) const {
    const std::span<const double> scores = scores_.row(token), errors = scores_.error(token);
    if (std::isnan(maximum(scores))) {
      node_.unspecified("a token with NaN among its routing scores gives NaN");
      return {{0}, {std::nan("")}, {0}, true};
    }
    Ints order = count_up(std::ssize(scores));
    std::ranges::reverse(order);
    const auto rank = [&] { std::ranges::stable_sort(order, std::greater(), [&](int64_t e) { return scores[e]; }); };
    rank();
    const bool ties = k_ < std::ssize(order) && scores[order[k_ - 1]] == scores[order[k_]];
    if (ties && node_.reading(2, "if experts have equal routing scores, the last one is chosen") == 1) {
      std::ranges::reverse(order);
      rank();
    }

    Choice choice{{order.begin(), order.begin() + k_}};
    if (k_ < std::ssize(order)) {
      // Backends may rank the probabilities, whose rounding can make near scores equal.
      const int64_t last = order[k_ - 1], next = order[k_];
      const double blur = errors[last] + errors[next] + (ties ? 0 : 4 * unit_ * (1 + scores[order[0]] - scores[last]));
      choice.is_doubtful = scores[last] - scores[next] < blur;
    }
    if (given_) {
      take_given_weights(token, choice);
    } else if (node_.flag("use_sparse_mixer")) {
      for (int64_t i = 0; i < k_; ++i) weigh_against_rivals(token, std::span(order).subspan(i), choice);
    } else {
      weigh_by_softmax(token, std::span(order).first(normalizes_ ? k_ : order.size()), k_, choice);
    }
    for (int64_t i = 0; i < k_; ++i) {
      const double size = std::fabs(choice.weights[i]);
      choice.errors[i] += stored_(size) + (size <= 2 * kNegligibleWeight ? size : 0);
    }
    return choice;
  }

 private:
  // Appends the first `count` weights of a softmax over `rivals`, which start with the best.
  void weigh_by_softmax(int64_t token, std::span<const int64_t> rivals, int64_t count, Choice& choice) const {
    const std::span<const double> scores = scores_.row(token);
    std::vector<double> shares;
    for (const int64_t expert : rivals) shares.push_back(scores[expert]);
    softmax_lane(shares, shares);
    const auto of_term = [&](size_t i) {
      return shares[i] > 0 ? scores_.error(token)[rivals[i]] + unit_ * (4 + scores[rivals[0]] - scores[rivals[i]]) : 0;
    };
    double of_total = unit_ * static_cast<double>(scores.size() + 2) + stored_.unit;
    for (size_t i = 0; i < rivals.size(); ++i) of_total += shares[i] * math::expm1(of_term(i));
    for (int64_t i = 0; i < count; ++i) {
      choice.weights.push_back(shares[i]);
      choice.errors.push_back(shares[i] * math::expm1(of_term(i) + of_total));
    }
  }

  // The sparse mixer weighs the best of the experts that are left against those whose scores come close to its own.
  void weigh_against_rivals(int64_t token, std::span<const int64_t> left, Choice& choice) const {
    const std::span<const double> scores = scores_.row(token), errors = scores_.error(token);
    const double best = scores[left[0]];
    Ints rivals = {left[0]};
    for (const int64_t expert : left.subspan(1)) {
      const double size = std::max(std::fabs(scores[expert]), best),
                   margin = kRivalShare * size - (best - scores[expert]);
      if (margin >= 0) rivals.push_back(expert);
      choice.is_doubtful |= std::fabs(margin) < 2 * (errors[expert] + errors[left[0]]) + 4 * unit_ * size;
    }
    weigh_by_softmax(token, rivals, 1, choice);
  }

  void take_given_weights(int64_t token, Choice& choice) const {
    double total = 0, of_total = 0;
    for (const int64_t expert : choice.experts) {
      choice.weights.push_back(given_->row(token)[expert]);
      choice.errors.push_back(given_->error(token)[expert]);
      total += choice.weights.back();
      of_total += choice.errors.back() + unit_ * static_cast<double>(k_ + 2) * std::fabs(choice.weights.back());
    }
    if (!normalizes_) return;
    choice.is_doubtful |= 2 * of_total > std::fabs(total);
    for (int64_t i = 0; i < k_; ++i) {
      choice.weights[i] = total == 0 ? 0 : choice.weights[i] / total;
      choice.errors[i] =
          total == 0 ? 0 : 2 * (choice.errors[i] + std::fabs(choice.weights[i]) * of_total) / std::fabs(total);
    }
  }

  const Node& node_;
  TokenTable scores_;
  std::optional<TokenTable> given_;
  int64_t k_;
  double unit_;
  StorageError stored_;
  bool normalizes_;
};

}  // namespace

Routing route_tokens(const Steps& steps, int64_t tokens, int64_t experts) {
  const Router router(steps, tokens, experts);
  if (tokens == 0) return {};
  Routing routing{std::vector<Assignment>(experts)};
  std::vector<std::vector<double>> weights(experts), worst(experts), typical(experts);
  for (int64_t token = 0; token < tokens; ++token) {
    const Choice choice = router.choose(token);
    if (choice.is_doubtful) routing.doubtful_tokens.push_back(token);
    for (size_t i = 0; i < choice.experts.size(); ++i) {
      const int64_t expert = choice.experts[i];
      routing.experts[expert].tokens.push_back(token);
      weights[expert].push_back(choice.weights[i]);
      worst[expert].push_back(choice.errors[i]);
      typical[expert].push_back(choice.errors[i] * (std::fabs(choice.weights[i]) <= 2 * kNegligibleWeight ? 1 : 0.5));
    }
  }
  const auto column = [](const std::vector<double>& values) {
    return make_tensor(ElementType::kFloat64, {std::ssize(values), 1}, values);
  };
  for (int64_t expert = 0; expert < experts; ++expert) {
    Tracked& operand = routing.experts[expert].weights;
    operand = {column(weights[expert]), std::nullopt, true};
    if (steps.budget() != nullptr) operand.errors = {column(worst[expert]), column(typical[expert])};
  }
  return routing;
}

}  // namespace assay
