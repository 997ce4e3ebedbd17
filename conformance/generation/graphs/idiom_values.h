#pragma once

#include "conformance/generation/graphs/growing_graph.h"

namespace assay {

// Gives types, sizes and elements to what one use of an idiom declares. The head of idioms.txt has the conventions.
class IdiomValues {
 public:
  IdiomValues(GrowingGraph& graph, const onnx::GraphProto& idiom, const GraphValue* anchor);

  ElementType actual_type(ElementType written) const;
  // Whether a value agrees with what the idiom declares of it, if anything. It settles the named sizes that are open.
  bool fits(const std::string& name, const GraphValue& value);
  // A new input for the idiom's first.
  const GraphValue& make_root();
  // A constant or a further input; null if the idiom does not declare it.
  const GraphValue* make(const std::string& name);

 private:
  const onnx::ValueInfoProto* declaration_of(const std::string& name) const;
  ValueType type_declared(const onnx::ValueInfoProto& declaration) const;
  int64_t draw_size();
  // One for each data set.
  std::vector<Shape> shapes_for(const ValueType& declared);
  Tensor draw_elements(const std::string& name, ElementType type, const Shape& shape);

  GrowingGraph& graph_;
  Random& random_;
  const onnx::GraphProto& idiom_;
  const GraphValue* anchor_;
  std::map<ElementType, ElementType> types_;
  std::map<std::string, Ints> sizes_;  // in each data set
  std::string leading_size_;           // the name of the first input's first size
  int64_t extra_rank_ = 0;             // 1 if that size is there twice, wherever it is named, and -1 if it is left out
};

}  // namespace assay
