#include "reference_ops/bounds/terms.h"
#include "reference_ops/bounds/variant.h"

namespace assay {
namespace {

using bound_terms::each;

// A backend may add the weight once for each time that it meets the n-gram.
void tf_idf_vectorizer(ErrorBudget& budget) {
  if (budget.met_unspecified()) {
    // Only the coordinates that several n-grams share are open.
    const Array<double> sharers(Shape{budget.exact().dim(-1)});
    for (const int64_t coordinate : budget.node().integers("ngram_indexes")) ++sharers[coordinate];
    for (double& count : sharers) count = count > 1 ? 1 : 0;
    budget.lift_demand(sharers);
    budget.covers_unspecified();
  }
  if (budget.node().string("mode") != "TFIDF") return;
  const Tensor counts = Variant(budget).set("mode", std::string("TF")).run(budget.node().input(0));
  const auto error = [u = budget.unit()](double count, double value) { return u * count * value; };
  budget.allow(0, each(error, counts, budget.exact()));
}

const BoundRules kText([](BoundRules& rules) {
  rules.exact({"RegexFullMatch", "StringConcat", "StringNormalizer", "StringSplit", "com.microsoft.Tokenizer"});
  rules.add({"TfIdfVectorizer"}, tf_idf_vectorizer);
});

}  // namespace
}  // namespace assay
