#pragma once

#include "conformance/comparison/compare.h"
#include "interpreter/model.h"
#include "reference_ops/bounds/derive.h"

namespace assay {

// What a correct backend may give for each output of a model.
struct ModelBounds {
  std::vector<BoundedOutput> outputs;
  // From the rule of the model's one operator. Otherwise they are measured: see `drift`.
  bool derived = false;
  // For each output, how far rounding alone moves it at most.
  std::vector<double> drift;
  // For each measured one, how many times that a backend may stray.
  std::vector<double> margin;
};

// `accumulator` names a floating type.
BoundSettings bound_settings_for(const std::string& accumulator);

ModelBounds bound_model(const onnx::ModelProto& proto, const Model& model, const Feeds& feeds,
                        const BoundSettings& settings);

// The largest finite difference between the floating elements of two values of one shape.
double largest_gap(const Value& a, const Value& b);

// The first output that lies outside its bound. `stored` may be empty.
std::optional<Mismatch> check_outputs(const std::vector<Value>& got, const std::vector<Value>& stored,
                                      const ModelBounds& bounds, const std::vector<ValueInfo>& declared);

}  // namespace assay
