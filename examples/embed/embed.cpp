// Runs a model that uses an operator of our own: `embed shift.onnxtxt` prints 1.5 and 2.5.
#include <cstdio>

#include "interpreter/model.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"

// Written once, for every element type and both precisions.
void shift(assay::Node& node) {
  const assay::Tensor& x = node.input(0);
  const double by = node.real("by");
  node.output(
      assay::map<double, double>(node.allocate(x.type(), x.shape()), [by](double value) { return value + by; }, x));
}

int main(int count, char** arguments) {
  auto operators = std::make_shared<assay::Registry>();
  operators->add("com.example.Shift", 1, shift);

  const absl::StatusOr<assay::Model> model = assay::Model::load(arguments[count - 1], {.operators = operators});
  const assay::Feeds feeds = {{"x", assay::make_tensor<double>(assay::ElementType::kFloat32, {2}, {1, 2})}};
  const absl::StatusOr<assay::RunResult> result = model.ok() ? model->run(feeds) : model.status();
  if (!result.ok()) {
    std::fprintf(stderr, "%s\n", result.status().ToString().c_str());
    return 1;
  }
  for (const double value : assay::widen<double>(result->outputs[0].tensor())) std::printf("%g\n", value);
}
