#include "manifests/audit/causes.h"

#include "manifests/testing/testing.h"

namespace assay {
namespace {

using enum Outcome;
using testing::ElementsAre;

TestRecord ran(Outcome outcome, std::vector<std::string> ops, const std::string& type = "float32", int opset = 13) {
  return {{"test", "", std::move(ops), {type}, opset}, outcome};
}

std::vector<std::string> summary(const std::vector<TestRecord>& records) {
  std::vector<std::string> lines;
  for (const Cause& cause : group_failures(records)) {
    lines.push_back(cause.title + " " + std::to_string(cause.unlocks) + "/" + std::to_string(cause.tests.size()));
  }
  return lines;
}

TEST(Causes, FindsTheSmallestExplanation) {
  EXPECT_THAT(
      summary({ran(kPass, {"Add"}), ran(kPass, {"Add"}, "float16"), ran(kPass, {"Det"}), ran(kPass, {"Mul"}),
               ran(kRefused, {"Det"}, "float16"), ran(kRefused, {"Add"}, "int4"), ran(kRefused, {"Mul"}, "int4"),
               ran(kError, {"Add"}, "float32", 6), ran(kError, {"Mul"}, "float32", 1),
               ran(kError, {"Det"}, "float32", 6), ran(kCrash, {"Add", "Mul"}), ran(kNotRun, {"Abs"})}),
      ElementsAre("opset <=12 3/3", "int4 2/2", "Add and Mul 1/1", "Det with float16 1/1"));
}

TEST(Causes, ATestWithTwoCausesIsUnlockedByNeither) {
  EXPECT_THAT(summary({ran(kPass, {"Add"}), ran(kRefused, {"If"}), ran(kRefused, {"If", "Add"}),
                       ran(kRefused, {"If", "Loop"}), ran(kRefused, {"Loop"})}),
              ElementsAre("If 2/3", "Loop 1/1"));
}

TEST(Causes, BlamesTheTypeThatIsLackingAndNotItsPartner) {
  const auto cast = [](const char* from, const char* to, const char* message = "") {
    return TestRecord{{"test", "", {"Cast"}, {from, to}, 13}, kRefused, message};
  };
  const std::vector<TestRecord> passes = {ran(kPass, {"Cast"}), ran(kPass, {"Add"}, "int8"),
                                          ran(kPass, {"Abs"}, "int8"), ran(kPass, {"Neg"}, "int8"),
                                          ran(kPass, {"Pad"}, "int4")};
  std::vector<TestRecord> records = passes;
  records.insert(records.end(),
                 {cast("int4", "int8"), cast("int4", "float32"), cast("uint4", "int8"), cast("int2", "int8")});
  EXPECT_THAT(summary(records), ElementsAre("Cast with int4 2/2", "int2 1/1", "uint4 1/1"));

  records = passes;
  records.push_back(cast("int4", "int8", "cannot cast to tensor(int8)"));
  EXPECT_THAT(summary(records), ElementsAre("Cast with int8 1/1"));
}

TEST(Causes, DoesNotBlameATypeThatOneVersionsErrorsShareByChance) {
  const auto with_message = [](const char* message) {
    TestRecord failure = ran(kError, {"Add"}, "float64", 6);
    failure.message = message;
    return summary({ran(kPass, {"Add"}), ran(kPass, {"Add"}, "int64", 6), failure, failure});
  };
  EXPECT_THAT(with_message("TypeError: unexpected argument 'broadcast'"), ElementsAre("some tests of Add 2/2"));
  EXPECT_THAT(with_message("double is not handled"), ElementsAre("float64 2/2"));
}

TEST(Causes, FallsBackOnVariantsOperatorsAndMessages) {
  std::vector<TestRecord> records = {ran(kPass, {"Resize"}),
                                     ran(kMismatch, {"Resize"}),
                                     ran(kError, {"Tile"}),
                                     ran(kError, {"Expand"}),
                                     ran(kError, {"Range"}),
                                     {{"a"}, kError, "node 'x' is off by -1.5e-3"},
                                     {{"b"}, kError, "node 'y' is off by 2"}};
  for (const int index : {2, 3, 4}) records[index].cause = "constant shapes";
  EXPECT_THAT(summary(records),
              ElementsAre("constant shapes 3/3", "node '_' is off by N 2/2", "some tests of Resize 1/1"));
}

}  // namespace
}  // namespace assay
