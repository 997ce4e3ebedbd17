// Holds each operator's traits to what its kernel does on drawn cases.
#include "reference_ops/core/traits.h"

#include <gmock/gmock.h>
#include <onnx/defs/schema.h>

#include "conformance/generation/coverage.h"
#include "conformance/generation/drawn_case.h"
#include "interpreter/common/status.h"
#include "reference_ops/primitives/convert.h"

namespace assay {
namespace {

// Shows `check` each node of the float32 cases, or else those of the first type, of the operators that `wanted` picks.
int for_each_drawn_node(FunctionRef<bool(const Traits&)> wanted,
                        FunctionRef<void(const Node&, const DrawnCase&)> check) {
  int nodes = 0;
  for (const onnx::OpSchema* schema : current_schemas(true, true)) {
    if (!wanted(traits_of(schema->domain(), schema->Name()))) continue;
    const std::vector<std::string> types = first_types(*schema);
    const std::string type = std::ranges::count(types, "tensor(float)") > 0 ? "tensor(float)" : types.front();
    for (const CaseOrder& order : case_orders(*schema, type, 1)) {
      const std::optional<DrawnCase> drawn = order.flavour <= Flavour::kVaried ? draw_case(order, 0) : std::nullopt;
      if (!drawn) continue;
      SCOPED_TRACE(order.name);
      const auto observe = [&](int, const Node& node) { check(node, *drawn); };
      nodes += drawn->subject.load({}).run(drawn->subject.feeds, {.observer = observe}).ok() ? 1 : 0;
    }
  }
  return nodes;
}

void add_bits(const Value& value, std::set<uint64_t>& bits) {
  if (value.kind() == ValueKind::kSequence) {
    for (const Value& item : value.sequence().items) add_bits(item, bits);
  } else if (value.kind() == ValueKind::kOptional) {
    if (value.optional().content) add_bits(*value.optional().content, bits);
  } else if (is_numeric(value.element_type())) {
    for (const double element : widen<double>(value.tensor())) bits.insert(std::bit_cast<uint64_t>(element));
  }
}

TEST(Traits, WhatCopiesOrSelectsMakesNoValueButAFiller) {
  const auto moves = [](const Traits& traits) { return !traits.copies.empty() || !traits.selects.empty(); };
  const int nodes = for_each_drawn_node(moves, [](const Node& node, const DrawnCase&) {
    const Traits& traits = traits_of(node.spec());
    if (traits.computes.holds(node)) return;
    std::set<uint64_t> given = {0};
    for (const auto& [name, attribute] : node.spec().attributes) {
      if (const auto* real = std::get_if<double>(&attribute)) given.insert(std::bit_cast<uint64_t>(*real));
    }
    for (int i = 0; i < node.input_count(); ++i) {
      if (node.has_input(i) && (traits.copies.has(i) || traits.selects.has(i))) add_bits(node.value(i), given);
    }
    std::set<uint64_t> made;
    add_bits(node.result(0), made);
    EXPECT_TRUE(std::ranges::includes(given, made));
  });
  EXPECT_GT(nodes, 500);
}

TEST(Traits, OnlyWhatIsRandomChangesWithTheSeed) {
  int changed = 0;
  for_each_drawn_node(
      [](const Traits&) { return true; },
      [&](const Node& node, const DrawnCase& drawn) {
        if (node.result(0).kind() != ValueKind::kTensor) return;
        std::set<uint64_t> first;
        std::set<uint64_t> second;
        add_bits(node.result(0), first);
        add_bits(value_or_throw(drawn.subject.load({}).run(drawn.subject.feeds, {.seed = 1})).outputs[0], second);
        changed += first != second ? 1 : 0;
        EXPECT_TRUE(first == second || traits_of(node.spec()).random.holds(node));
      });
  EXPECT_GT(changed, 20);
}

TEST(Traits, AnInputWhoseShapeAloneIsReadMayHoldAnything) {
  const auto reads_shape = [](const Traits& traits) { return !traits.shape_only.empty(); };
  const int nodes = for_each_drawn_node(reads_shape, [](const Node& node, const DrawnCase& drawn) {
    Feeds feeds = drawn.subject.feeds;
    for (int i = 0; i < node.input_count(); ++i) {
      if (!traits_of(node.spec()).shape_only.has(i) || !node.has_input(i) || node.value(i).kind() != ValueKind::kTensor)
        continue;
      feeds[drawn.subject.model->graph().node(0).input(i)] = Tensor::zeros(node.input(i).type(), node.input(i).shape());
    }
    const Tensor other = value_or_throw(drawn.subject.load({}).run(feeds)).outputs[0].tensor();
    EXPECT_TRUE(other.type() == ElementType::kString ||
                std::ranges::equal(widen<double>(other), widen<double>(node.result(0).tensor())));
  });
  EXPECT_GT(nodes, 50);
}

}  // namespace
}  // namespace assay
