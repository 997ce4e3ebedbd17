// Bodies only move values, so that they suit every type, yet their results show the order and count of the iterations.
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

std::string tensor_spelling(ElementType type, const Shape& shape) { return Draft::spelling(Tensor(type, shape)); }

void branch(Draft& draft) {
  draft.set("cond", draft.ordinary(ElementType::kBool, draft.vary() ? Shape{1} : Shape{}));
  const bool in_sequence = draft.version() >= 13 && draft.vary();
  const bool unlike_shapes = draft.version() >= 11 && draft.vary();
  const auto graph = [&](std::string_view name, std::string_view type, std::string_view values) {
    const std::string constant = text("Constant <value = ", type, " {", values, "}> ()");
    return in_sequence ? text(name, " () => (seq(", type, ") y) { item = ", constant, " y = SequenceConstruct(item) }")
                       : text(name, " () => (", type, " y) { y = ", constant, " }");
  };
  draft.set_graph("then_branch", graph("if_true", "float[2]", "1, 2"));
  draft.set_graph("else_branch",
                  graph("if_false", unlike_shapes ? "float[3]" : "float[2]", unlike_shapes ? "3, 4, 5" : "3, 4"));
}

// Swaps two carried values on each iteration, and collects the iteration numbers.
void loop(Draft& draft) {
  // Identity passes containers only in later opsets, and only of the types that came before bfloat16.
  if (draft.kind(2) != ValueKind::kTensor && (draft.version() < 16 || draft.type(2) >= ElementType::kBfloat16)) {
    Draft::skip();
  }
  const Shape shape = draft.shape(0, 3);
  draft.fill(2, shape);
  draft.fill(3, shape);
  const std::string carried = Draft::spelling(draft.inputs()[2].value);
  const bool stops_itself = draft.version() >= 11 && draft.vary();
  if (!stops_itself || draft.vary()) draft.set("M", draft.is(Flavour::kEmpty) ? 0 : draft.size());
  if (stops_itself || !draft.vary()) draft.set("cond", draft.pick({1, 1, 1, 0}));
  const std::string_view condition =
      stops_itself ? "last = Constant <value = int64 {2}> () again = Less(i, last)" : "again = Identity(go)";
  draft.set_graph("body", text("body (int64 i, bool go, ", carried, " a, ", carried, " b) => (bool again, ", carried,
                               " next_a, ", carried, " next_b, int64 count) { ", condition,
                               " next_a = Identity(b) next_b = Identity(a) count = Identity(i) }"));
  draft.outputs(3);
}

// A delay line: each item of the first scan input becomes the state, and the state before it is given out, as are the
// items of the second.
void scan(Draft& draft) {
  const bool batched = draft.version() == 8;
  const int first = batched ? 1 : 0;
  const Shape item = draft.shape(0, 2);
  const int64_t rank = std::ssize(item) + 1;
  const int64_t steps = draft.size();
  const Shape batch = batched ? Shape{draft.between(1, 3)} : Shape{};
  const auto two = [](const auto& draw) {
    const int64_t one = draw();
    return Ints{one, draw()};
  };
  const auto two_axes = [&] { return two([&] { return draft.axis(rank); }); };
  Ints axes = {0, 0};
  if (!batched && draft.vary()) draft.set("scan_input_axes", axes = two_axes());
  if (draft.vary()) draft.set("scan_output_axes", two_axes());
  for (const char* name : {"directions", "scan_input_directions", "scan_output_directions"}) {
    if (draft.vary()) draft.set(name, two([&] { return draft.between(0, 1); }));
  }
  if (batched && !draft.is(Flavour::kVaried)) {
    Ints lengths(batch[0]);
    for (int64_t& length : lengths) length = draft.vary() ? draft.between(1, steps) : steps;
    draft.set("sequence_lens", lengths);
  }
  draft.fill(first, joined(batch, item));
  for (int i = 0; i < 2; ++i) {
    Shape shape = item;
    shape.insert(shape.begin() + normalize_axis(axes[i], rank), steps);
    draft.fill(first + 1 + i, joined(batch, shape));
  }
  const std::string type = tensor_spelling(draft.type(first), item);
  draft.set("num_scan_inputs", 2);
  draft.set_graph(
      "body", text("body (", type, " state, ", type, " x, ", type, " y) => (", type, " next, ", type, " before, ", type,
                   " copy) { next = Identity(x) before = Identity(state) copy = Identity(y) }"));
  draft.outputs(3);
}

void sequence_map(Draft& draft) {
  const Shape shape = draft.shape();
  draft.fill(0, shape);
  const std::string type = tensor_spelling(draft.type(0), shape);
  if (!draft.vary()) {
    return draft.set_graph("body", text("body (", type, " x) => (", type, " y) { y = Identity(x) }"));
  }
  Sequence other = draft.inputs()[0].value.sequence();
  for (Value& item : other.items) item = draft.values(draft.type(0), shape);
  draft.input(1, draft.vary() ? other.items[0] : Value(other));
  draft.set_graph("body", text("body (", type, " a, ", type, " b) => (", type, " x, ", type,
                               " y) { x = Identity(b) y = Identity(a) }"));
  draft.outputs(2);
}

const Recipes kControlFlow([](Recipes& recipes) {
  recipes.add({"If"}, branch);
  recipes.add({"Loop"}, loop);
  recipes.add({"Scan"}, scan);
  recipes.add({"SequenceMap"}, sequence_map);
});

}  // namespace
}  // namespace assay
