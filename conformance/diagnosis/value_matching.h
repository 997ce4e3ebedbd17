#pragma once

#include "conformance/diagnosis/batched_run.h"

namespace assay {

// Finds the values of a model in another form of it: by name, and else by their contents.
class ValueMatching {
 public:
  ValueMatching(const BatchedRun& first, const BatchedRun& other);

  // Whether one of the two computes or stores in a narrow type that the other does not use.
  bool is_lossy() const { return is_lossy_; }
  // The least precise type of either.
  ElementType narrowest() const { return narrowest_; }
  bool has_match(const std::string& name) const { return matches_.contains(name); }
  // The other model's values, under the first model's names and in its types and shapes.
  Feeds values(const std::vector<std::string>& names) const;

 private:
  // Turns the codes of a quantized value into reals.
  struct Scale {
    double step;
    double zero_point;
  };
  struct Sketch {
    std::string name;
    int64_t size;
    std::vector<double> samples;
  };

  void find_scales();
  std::vector<Sketch> sketches_of(const BatchedRun& run, bool decodes) const;
  void match_outputs();
  void match_names();
  void drop_other_shapes();
  void match_contents(const std::vector<Sketch>& ours, const std::vector<Sketch>& theirs);

  const BatchedRun& first_;
  const BatchedRun& other_;
  bool is_lossy_ = false;
  ElementType narrowest_ = ElementType::kFloat64;
  std::map<std::string, Scale> scales_;
  std::map<std::string, std::string> matches_;
};

// The place in `list` of each of `wanted`: by name, and the rest in their order if the lists are equally long.
std::vector<size_t> pair_up(const std::vector<ValueInfo>& wanted, const std::vector<ValueInfo>& list);

}  // namespace assay
