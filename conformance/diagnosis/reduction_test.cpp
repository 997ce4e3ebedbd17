#include "conformance/diagnosis/reduction.h"

#include <gmock/gmock.h>

#include "conformance/diagnosis/trial.h"
#include "conformance/generation/drawn_case.h"
#include "interpreter/loading/schemas.h"

namespace assay {
namespace {

Subject drawn(const std::string& op) {
  return draw_case({find_schema("", op, 13), "tensor(float)", Flavour::kLarge, op}, 0).value().subject;
}

TEST(Reduction, DrawnCasesAreTriedAndReducedOnOneRunningWorker) {
  setenv("FAULTS", R"({"Add": "last_element"})", 1);
  Worker worker({.backend = "python:testing/faulty_backend.py"});
  Subject healthy = drawn("Sub");
  EXPECT_FALSE(reduce_on_backend({healthy}, worker, {}).has_value());

  const Subject faulty = drawn("Add");
  const Reduction reduction = reduce_on_backend({faulty}, worker, {}).value();
  EXPECT_EQ(reduction.outcome(), Outcome::kMismatch);
  EXPECT_EQ(reduction.specimen.subject.feeds.at("A").tensor().size(), 1);
  EXPECT_GE(faulty.feeds.at("A").tensor().size(), 400);

  // A spent budget stops that search alone.
  EXPECT_TRUE(reduce_on_backend({faulty}, worker, {.budget_seconds = 0}).value().was_stopped);
  EXPECT_EQ(try_on_backend(healthy, worker, {}).value().outcome, Outcome::kPass);
}

}  // namespace
}  // namespace assay
