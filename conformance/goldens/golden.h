#pragma once

#include "conformance/comparison/judgement.h"
#include "conformance/subjects/subject.h"

namespace assay {

struct GoldenSettings {
  bool is_interrupted() const { return interrupted && interrupted(); }
  void throw_if_interrupted() const;

  Precision precision = Precision::kDeclared;
  bool unrounded = false;      // store floating outputs as float64; implies double precision
  bool intermediates = false;  // every value of the main graph too
  std::optional<uint64_t> seed;
  BoundSettings bounds;
  LoadOptions load;
  double time_limit_seconds = 0;  // for one golden; none if 0
  std::function<bool()> interrupted;
};

using NamedValues = std::vector<std::pair<std::string, Value>>;

// A model's expected outputs for one set of inputs, and how far a correct backend may stray from them.
struct Golden {
  NamedValues inputs;  // in the model's order
  NamedValues outputs;
  NamedValues unrounded;  // the outputs again as float64, if asked for
  NamedValues intermediates;
  ModelBounds bounds;  // the first reading is the one that `outputs` follow
  std::vector<Note> notes;

  // The least tolerance under ONNX's rule that admits all that the finite bounds do. Zero only for exact outputs.
  Tolerance plain_tolerance() const;
  Tolerance plain_tolerance(size_t output) const;
  // For each element of a numeric or complex tensor, how far a correct result may lie from the one in `outputs`.
  Array<double> element_tolerance(size_t output) const;
  // The share of the output elements that carry a demand.
  double judged() const { return demand_of(bounds).judged(); }
  // About the least relative error that fails in every floating output, in a typical element or shared by all of
  // them. Infinite if there is none.
  double smallest_caught_error(bool is_shared) const;
  // For each output, how far rounding moves the stored value from the exact one, at most.
  std::vector<double> rounding_drift() const;
  // Whether the run met something that ONNX leaves open.
  bool is_unspecified() const;
  // Whether any values at all would pass, in every output.
  bool demands_no_values() const;
  std::vector<Value> output_values() const;
};

Golden compute_golden(const Subject& subject, const GoldenSettings& settings);

}  // namespace assay
