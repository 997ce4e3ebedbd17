#include "interpreter/model.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "interpreter/operator_table.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/map.h"
#include "support/files.h"

namespace assay {
namespace {

TEST(Operators, EveryVersionOfEverySchemaHasAKernelOrAFunctionBody) {
  size_t versions = 0;
  for (const OperatorRow& row : operator_table()) {
    EXPECT_THAT(row.missing_versions, testing::IsEmpty()) << row.op;
    versions += row.kernel_versions.size() + row.function_versions.size();
  }
  EXPECT_GE(versions, 639U);
}

TEST(Operators, TheManualsTableIsCurrent) {
  EXPECT_TRUE(read_file("docs/operators.md").value_or("").ends_with(to_markdown(operator_table())))
      << "replace the table in docs/operators.md with the output of `assay ops`";
}

TEST(Operators, AUserRegistersOneAsTheFamiliesDo) {
  EXPECT_TRUE(absl::IsUnimplemented(Model::load("examples/embed/shift.onnxtxt").status()));

  auto operators = std::make_shared<Registry>();
  operators->add("com.example.Shift", 1, [](Node& node) {
    const Tensor& x = node.input(0);
    node.output(map<double, double>(
        node.allocate(x.type(), x.shape()), [by = node.real("by")](double v) { return v + by; }, x));
  });
  const absl::StatusOr<Model> model = Model::load("examples/embed/shift.onnxtxt", {.operators = operators});
  ASSERT_TRUE(model.ok()) << model.status();
  const absl::StatusOr<RunResult> result = model->run({{"x", make_tensor<double>(ElementType::kFloat32, {2}, {1, 2})}});
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_THAT(widen<double>(result->outputs[0].tensor()).span(), testing::ElementsAre(1.5, 2.5));
}

}  // namespace
}  // namespace assay
