#include <algorithm>
#include <cmath>

#include "reference_ops/bounds/terms.h"
#include "reference_ops/bounds/variant.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/primitives/lanes/lanes.h"

// Whatever their input's type, these operators give float32, and a backend may convert the input first.
namespace assay {
namespace {

using bound_terms::each;

// It may be computed as x * scale - offset * scale.
void scaler(ErrorBudget& budget) {
  const Tensor x = magnitudes(budget.node().input(0));
  Variant sizes(budget);
  sizes.change({"offset"}, [](double offset) { return -std::fabs(offset); });
  const Tensor scaled = sizes.run(x);
  const Tensor unscaled = sizes.change({"scale"}, [](double) { return 1.0; }).run(x);
  const auto error = [u = budget.unit(), limit = budget.overflow()](double after, double before) {
    return std::max(std::fabs(after), before) > limit ? HUGE_VAL : 3 * u * after;
  };
  budget.allow(0, each(error, scaled, unscaled));
}

void normalizer(ErrorBudget& budget) {
  const std::string& norm = budget.node().string("norm");
  const Tensor x = as_examples(budget.node().input(0));
  const Array<const double> exact = budget.exact();
  const double relative = budget.unit() * (4 + (norm == "MAX" ? 0 : x.dim(1)));
  const auto of_row = [&](int64_t row, std::span<const double> in, std::span<double> out) {
    std::ranges::transform(in, out.begin(), [](double value) { return std::fabs(value); });
    const double divisor = norm == "MAX" ? std::fabs(maximum(in)) : norm == "L1" ? sum(out) : sum_of_squares(in);
    const bool in_range =
        std::ranges::all_of(in, [&](double value) { return std::fabs(value) <= budget.overflow(); }) &&
        divisor < budget.overflow() / 2 &&
        (divisor > 0x1p-100 || (divisor == 0 && (norm == "MAX" || maximum(out) == 0)));
    // The formula of L2 squares each element, which can underflow.
    const double floor = divisor == 0   ? 0
                         : norm == "L2" ? 0x1p-63 / std::sqrt(std::min(divisor, 1.0))
                                        : 0x1p-126 / divisor;
    for (int64_t i = 0; i < std::ssize(in); ++i)
      out[i] = in_range ? relative * std::fabs(exact[row * x.dim(1) + i]) + floor : HUGE_VAL;
  };
  const Tensor worst =
      map_lanes<double, double>(Tensor(ElementType::kFloat64, x.shape()), x, Lanes(x.shape(), 1), of_row);
  budget.allow(0, worst.reshaped(exact.shape()));
  budget.covers_unspecified();
}

const BoundRules kPreprocessing([](BoundRules& rules) {
  rules.exact({"ai.onnx.ml.ArrayFeatureExtractor", "ai.onnx.ml.CastMap", "ai.onnx.ml.CategoryMapper",
               "ai.onnx.ml.DictVectorizer", "ai.onnx.ml.FeatureVectorizer", "ai.onnx.ml.Imputer",
               "ai.onnx.ml.LabelEncoder", "ai.onnx.ml.OneHotEncoder", "ai.onnx.ml.ZipMap"});
  rules.add({"ai.onnx.ml.Binarizer"}, [](ErrorBudget& budget) { budget.elementwise(0); });
  rules.add({"ai.onnx.ml.Normalizer"}, normalizer);
  rules.add({"ai.onnx.ml.Scaler"}, scaler);
});

}  // namespace
}  // namespace assay
