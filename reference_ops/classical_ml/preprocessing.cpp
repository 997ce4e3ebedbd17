#include <algorithm>
#include <atomic>
#include <cmath>

#include "reference_ops/classical_ml/attributes.h"
#include "reference_ops/classical_ml/examples.h"
#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/lanes/lanes.h"
#include "reference_ops/primitives/map.h"

namespace assay {
namespace {

// An attribute with one value, or one for each position of the last axis, in a shape that broadcasts to `x`.
Tensor per_feature(const Node& node, std::string_view name, const Tensor& x) {
  Tensor values = required_list(node, {name});
  if (values.size() == 1) return values.reshaped({});
  require_length(name, values.size(), x.rank() > 0 ? x.dim(-1) : 1);
  return values;
}

void array_feature_extractor(Node& node) {
  const Tensor& x = node.input(0);
  const Ints indices = to_integers(node.input(1));
  require(x.rank() > 0, "the input is a scalar, which has no last axis");
  for (const int64_t index : indices)
    require(index >= 0 && index < x.dim(-1), "index ", index, " is out of range for a dimension of ", x.dim(-1));
  const bool as_row = x.rank() == 1 && node.reading(2, "the result for a vector is a matrix of one row") == 0;
  const Tensor rows = as_row ? as_examples(x) : x;
  node.output(take(rows, rows.rank() - 1, indices));
}

void binarizer(Node& node) {
  const Tensor& x = node.input(0);
  const auto exceeds = [threshold = node.real("threshold")](double value) { return value > threshold ? 1.0 : 0.0; };
  node.output(map<double, double>(Tensor(x.type(), x.shape()), exceeds, comparable(x)));
}

void feature_vectorizer(Node& node) {
  std::vector<Tensor> parts = node.inputs();
  Ints natural;
  for (Tensor& part : parts) {
    part = as_examples(part);
    require(part.dim(0) == parts[0].dim(0), "its inputs have ", parts[0].dim(0), " and ", part.dim(0), " rows");
    natural.push_back(part.dim(1));
  }
  const Ints widths = node.integers_or("inputdimensions", natural);
  require_length("inputdimensions", std::ssize(widths), std::ssize(parts));
  if (widths != natural) node.deviation("an input is cut or padded with zeros to its size in 'inputdimensions'");
  int64_t total = 0;
  for (const int64_t width : widths) {
    require(width >= 0, "attribute 'inputdimensions' has a negative size");
    total = checked_add(total, width);
  }

  const ElementType storage = node.allocate(ElementType::kFloat32, {}).storage();
  Tensor y = Tensor::zeros(ElementType::kFloat32, storage, {parts[0].dim(0), total});
  for (int64_t i = 0, column = 0; i < std::ssize(parts); column += widths[i++]) {
    copy_box({y.dim(0), std::min(widths[i], natural[i])}, stored_as(parts[i], storage).declared_as(y.type()),
             {0, {natural[i], 1}}, y, {column, {total, 1}});
  }
  node.output(y);
}

void imputer(Node& node) {
  const Tensor& x = node.input(0);
  const Tensor y = node.allocate(x.type(), x.shape());
  if (is_floating(x.type())) {
    const auto impute = [missing = node.real("replaced_value_float")](double value, double declared, double imputed) {
      return declared == missing || (std::isnan(declared) && std::isnan(missing)) ? imputed : value;
    };
    const Tensor imputed = per_feature(node, "imputed_value_floats", x);
    return node.output(map<double, double, double, double>(y, impute, x, rounded(x), imputed));
  }
  const Tensor imputed = per_feature(node, "imputed_value_int64s", x);
  require(to_integers(converted(imputed, x.type())) == to_integers(imputed), "an imputed value does not fit ",
          x.type());
  const auto impute = [missing = node.integer("replaced_value_int64")](int64_t value, int64_t replacement) {
    return value == missing ? replacement : value;
  };
  node.output(map<int64_t, int64_t, int64_t>(y, impute, x, imputed));
}

void normalizer(Node& node) {
  enum class Norm { kMax, kL1, kL2 };
  const auto norm = node.choice<Norm>("norm", {"MAX", "L1", "L2"});
  std::atomic<bool> met_nan = false;
  const auto normalize = [&](int64_t, std::span<const double> in, std::span<double> out) {
    double divisor = maximum(in);
    double unit = 1;
    if (norm == Norm::kMax && std::isnan(divisor)) met_nan = true;
    if (norm != Norm::kMax) {
      const double lowest = minimum(in);
      // Far from 1, a power of two keeps the sum within range.
      const double peak = std::max(divisor, -lowest);
      unit = peak > 0x1p400 ? 0x1p-600 : peak < 0x1p-400 ? 0x1p600 : 1;
      for (size_t i = 0; i < in.size(); ++i) out[i] = std::fabs(in[i]) * unit;
      divisor = norm == Norm::kL1 ? sum(out) : std::sqrt(sum_of_squares(out));
    }
    if (divisor == 0) divisor = unit;
    for (size_t i = 0; i < in.size(); ++i) out[i] = in[i] * unit / divisor;
  };
  const Tensor x = as_examples(node.input(0));
  const Tensor y =
      map_lanes<double, double>(node.allocate(ElementType::kFloat32, x.shape()), x, Lanes(x.shape(), 1), normalize);
  if (met_nan) node.unspecified("the maximum of a row that holds NaN is NaN");
  node.output(y.reshaped(node.input(0).shape()));
}

void scaler(Node& node) {
  const Tensor& x = node.input(0);
  const auto parameter = [&](std::string_view name, double neutral) {
    return node.has(name) ? per_feature(node, name, x) : make_scalar(ElementType::kFloat32, neutral);
  };
  const auto rescale = [](double value, double offset, double scale) { return (value - offset) * scale; };
  node.output(map<double, double, double, double>(node.allocate(ElementType::kFloat32, x.shape()), rescale, x,
                                                  parameter("offset", 0), parameter("scale", 1)));
}

const Family kPreprocessing("preprocessing", [](Registry& registry) {
  registry.add("ai.onnx.ml.ArrayFeatureExtractor", 1, array_feature_extractor);
  registry.add("ai.onnx.ml.Binarizer", 1, binarizer);
  registry.add("ai.onnx.ml.FeatureVectorizer", 1, feature_vectorizer);
  registry.add("ai.onnx.ml.Imputer", 1, imputer);
  registry.add("ai.onnx.ml.Normalizer", 1, normalizer);
  registry.add("ai.onnx.ml.Scaler", 1, scaler);
  registry.declare({"ai.onnx.ml.ArrayFeatureExtractor"}, {.copies = {0}, .indices = {{.input = 1, .axis = -1}}});
  registry.declare({"ai.onnx.ml.Binarizer", "ai.onnx.ml.Imputer"}, {.elementwise = true, .step = true});
});

}  // namespace
}  // namespace assay
