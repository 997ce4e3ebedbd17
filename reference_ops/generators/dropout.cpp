#include "reference_ops/generators/dropout.h"

#include "reference_ops/core/traits.h"
#include "reference_ops/generators/generate.h"
#include "reference_ops/generators/random_stream.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// Opsets 7 to 11 leave the mode to the runtime, and ours only infers.
bool is_training(const Node& node) {
  if (node.version() < 7) return !node.flag("is_test");
  return node.has_input(2) && element<uint64_t>(node.input_scalar(2)) != 0;
}

// What the mask holds where nothing is dropped.
double idle_mask(const Node& node) {
  if (node.version() >= 12 || is_training(node)) return 1;
  if (node.version() >= 7) return node.reading(2, "outside training, the mask is all ones") == 0 ? 1 : 0;
  node.unspecified("the mask is all ones, although 'is_test' leaves it unfilled");
  return 1;
}

void dropout(Node& node) {
  const Tensor& data = node.input(0);
  const ElementType mask_type = node.version() < 10 ? data.type() : ElementType::kBool;
  const double ratio = dropout_ratio(node);
  if (ratio == 0) {
    node.output(data);
    if (node.wants_output(1)) node.output(1, broadcast_to(make_scalar(mask_type, idle_mask(node)), data.shape()));
    return;
  }
  require(is_floating(data.type()), "training needs floating-point data, not ", data.type());
  require(data.type() != ElementType::kFloat8E8M0, "training needs a type that has a zero, not ", data.type());
  RandomStream stream(node);
  const Tensor mask =
      generate(Tensor(mask_type, data.shape()), [&](int64_t) { return stream.uniform() >= ratio ? 1.0 : 0.0; });
  const auto drop = [kept = 1 - ratio](double x, double keep) { return x * keep / kept; };
  node.output(map<double, double, double>(node.allocate(data.type(), data.shape()), drop, data, mask));
  node.output(1, mask);
}

bool drops(const Node& node) { return dropout_ratio(node) > 0; }

const Family kDropout("random", [](Registry& registry) {
  registry.add("Dropout", 1, dropout);
  registry.declare({"Dropout"}, {.copies = {0}, .computes = drops, .elementwise = true, .random = drops});
});

}  // namespace

double dropout_ratio(const Node& node) {
  if (!is_training(node)) return 0;
  const double ratio = node.has_input(1) ? node.input_real(1) : node.real_or("ratio", 0.5);
  require(ratio >= 0 && ratio < 1, "the ratio is ", ratio, ", but must be in [0, 1)");
  return ratio;
}

}  // namespace assay
