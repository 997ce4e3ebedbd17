#include "reference_ops/primitives/convert.h"
#include "reference_ops/recipes/draft.h"

namespace assay {
namespace {

// Most cases have one of the two metrics that onnxruntime runs.
void cdist(Draft& draft) {
  const bool is_rare = draft.is(Flavour::kVaried) && draft.vary();
  const bool is_boolean = is_rare && draft.vary();
  const std::string metric =
      is_boolean ? draft.pick({"dice", "hamming", "jaccard", "kulsinski", "matching", "rogerstanimoto", "russellrao",
                               "sokalmichener", "sokalsneath", "yule"})
      : is_rare  ? draft.pick({"braycurtis", "canberra", "chebyshev", "cityblock", "correlation", "cosine",
                               "jensenshannon", "mahalanobis", "minkowski", "seuclidean"})
                 : draft.pick({"sqeuclidean", "euclidean"});
  if (!draft.is(Flavour::kPlain)) draft.set("metric", metric);
  const int64_t width = draft.size() + (is_rare ? 2 : 0);
  for (const int input : {0, 1}) {
    const Shape shape = {draft.is(Flavour::kEmpty) && input == 0 ? 0 : draft.size() + (is_rare ? width : 0), width};
    draft.fill(input, shape, metric == "jensenshannon" ? 0 : -4, 4);
    if (is_boolean) draft.input(input, converted(draft.ordinary(ElementType::kUint8, shape, 0, 1), draft.type(input)));
  }
}

const Recipes kDistances([](Recipes& recipes) { recipes.add({"com.microsoft.CDist"}, cdist); });

}  // namespace
}  // namespace assay
