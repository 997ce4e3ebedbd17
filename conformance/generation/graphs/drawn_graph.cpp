#include "conformance/generation/graphs/drawn_graph.h"

#include "absl/strings/str_format.h"
#include "conformance/generation/graphs/drafted_node.h"
#include "conformance/generation/graphs/finished_model.h"
#include "conformance/generation/graphs/pattern.h"
#include "conformance/generation/zeros_trial.h"

namespace assay {
namespace {

constexpr int kGraphAttempts = 40;
constexpr int kMostFailedSteps = 6;
constexpr double kLeastJudged = 0.5;
// Each as often as it is to be drawn.
constexpr std::array kOpsets = {9,  10, 11, 11, 12, 13, 13, 13, 14, 15, 16, 17, 17, 17, 18,
                                18, 18, 19, 19, 20, 20, 21, 21, 21, 22, 23, 23, 24, 25};
// Small graphs have the sharpest bounds, and fewer nodes that a backend may lack.
constexpr std::array kNodeCounts = {2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 6, 7, 8, 10, 14, 24};

ElementType draw_type(Random& random) {
  using enum ElementType;
  if (random.chance(0.72)) return kFloat32;
  if (random.chance(0.4)) return kFloat16;
  return one_of(random,
                {kFloat64, kFloat64, kFloat64, kInt32, kInt32, kInt64, kInt64, kUint8, kInt8, kBfloat16, kBool});
}

std::optional<GraphStyle> draw_style(Random& random, const GraphFilter& filter) {
  std::vector<int> opsets(kOpsets.begin(), kOpsets.end());
  if (filter.allows_opset) std::erase_if(opsets, std::not_fn(filter.allows_opset));
  if (opsets.empty()) return std::nullopt;
  GraphStyle style{.opset = one_of(random, opsets), .type = draw_type(random)};
  style.symbolic = random.chance(0.15) && filter.allows_symbolic_dimensions;
  style.data_sets = style.symbolic ? one_of(random, {2, 3}) : random.chance(0.04) ? 2 : 1;
  style.allows_rare_types = random.chance(0.1);
  style.allows_empty = random.chance(style.symbolic ? 0.15 : 0.04);
  if (random.chance(0.3)) style.common_size = one_of(random, {2, 2, 3, 3, 4});
  return style;
}

// Mostly the newest result, so that the graph is deep.
const GraphValue* choose_anchor(GrowingGraph& graph, const GraphValue* newest) {
  Random& random = graph.random();
  const bool is_promising = newest->is_tame && !newest->is_dull && newest->type() == graph.style().type;
  if (newest->is_tame && random.chance(is_promising ? 0.88 : 0.6)) return newest;
  const GraphValue* other = graph.pick([&](const GraphValue& value) {
    return !value.is_dull && (value.origin == GraphValue::Origin::kComputed || value.type() == graph.style().type);
  });
  return other != nullptr ? other : newest;
}

const GraphValue* take_step(GrowingGraph& graph, const GraphValue* anchor, double pattern_share) {
  Random& random = graph.random();
  if (random.chance(pattern_share))
    return random.chance(0.85) ? add_idiom(graph, anchor) : add_function_body(graph, anchor);
  // Every operator is as likely as any other to start a graph, since some suit few values but their own.
  if (anchor == nullptr) return add_drafted_node(graph, {one_of(random, graph.catalog().all())}, nullptr);
  return add_drafted_node(graph, graph.catalog().group("Operator"), anchor);
}

void grow(GrowingGraph& graph) {
  const int wanted = one_of(graph.random(), kNodeCounts);
  const double pattern_share = one_of(graph.random(), {0.0, 0.5, 0.7, 0.9});
  const GraphValue* newest = nullptr;
  for (int failures = 0; graph.node_count() < wanted && failures < kMostFailedSteps;) {
    const GraphValue* result =
        take_step(graph, newest != nullptr ? choose_anchor(graph, newest) : nullptr, pattern_share);
    failures = result != nullptr ? 0 : failures + 1;
    if (result != nullptr) newest = result;
  }
}

// False if too few output elements are judged, or if zeros would pass the first data set.
bool add_goldens(DrawnGraph& drawn) {
  Subject subject = drawn.subject;
  for (const Feeds& feeds : drawn.feeds) {
    subject.feeds = feeds;
    try {
      drawn.goldens.push_back(compute_golden(subject, drawn.settings));
    } catch (const Error& error) {
      if (error.category() == Error::Category::kLimit) throw;
      return false;
    }
    const Golden& golden = drawn.goldens.back();
    if (golden.is_unspecified() || golden.judged() < kLeastJudged) return false;
    if (drawn.goldens.size() == 1 && !try_zeros(golden).judgement.mismatch) return false;
  }
  return true;
}

}  // namespace

std::string graph_name(int64_t number) { return absl::StrFormat("test_graph_%06d", number); }

std::optional<DrawnGraph> draw_graph(uint64_t seed, int64_t number, const GraphFilter& filter) {
  const std::string name = graph_name(number);
  for (int attempt = 0; attempt < kGraphAttempts; ++attempt) {
    Random random(seed, text(name, "/", attempt));
    const std::optional<GraphStyle> style = draw_style(random, filter);
    if (!style) break;
    GrowingGraph graph(*style, filter, random);
    grow(graph);
    std::optional<DrawnGraph> drawn = graph.nodes().size() >= 2 ? finish_model(graph, name) : std::nullopt;
    if (!drawn) continue;
    drawn->settings = {.seed = seed, .load = {.strict = true}};
    if (add_goldens(*drawn)) return drawn;
  }
  return std::nullopt;
}

}  // namespace assay
