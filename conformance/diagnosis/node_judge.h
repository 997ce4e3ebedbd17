#pragma once

#include "conformance/comparison/judgement.h"
#include "conformance/diagnosis/batched_run.h"
#include "conformance/diagnosis/findings.h"

namespace assay {

// Of the signal: 3 dB, which is worse than weights of one bit.
inline constexpr double kMostNoise = 0.7;

struct NodeVerdict {
  std::vector<int> group;  // the nodes that were judged together, ending with this one; empty if none were
  double local = 0;        // the largest error over its bound
  double noise = 0;
  std::optional<Fault> fault;
  bool read_spoilt_value = false;  // its result is right, but does not follow from an input as that was shown
};

// Judges nodes on the values that a backend showed. Where an input is not shown, the nodes back to the values that are
// shown are judged as one group.
class NodeJudge {
 public:
  NodeJudge(const BatchedRun& run, const BoundSettings& settings) : run_(run), settings_(settings) {}

  const BatchedRun& run() const { return run_; }
  const BoundSettings& settings() const { return settings_; }

  // `positions` are in the order of execution.
  std::vector<NodeVerdict> judge(const std::vector<int>& positions, const Feeds& shown) const;
  // For a form that is lossy on purpose: only far more noise than its narrowest type explains is a fault.
  std::vector<NodeVerdict> measure(const std::vector<int>& positions, const Feeds& shown, ElementType narrowest) const;

 private:
  struct Bounded {
    std::vector<int> group;
    std::vector<std::string> outputs;
    ModelBounds bounds;

    Judgement judge(const Feeds& shown) const;
  };

  std::vector<NodeVerdict> for_each_shown(const std::vector<int>& positions, const Feeds& shown,
                                          FunctionRef<NodeVerdict(int)> verdict_on) const;
  // `shown` decides the group, and `inputs` has its values.
  Bounded bound_node(int position, const Feeds& shown, const Feeds& inputs) const;
  NodeVerdict judge_node(int position, const Feeds& shown, const Feeds& inputs) const;
  NodeVerdict measure_node(int position, const Feeds& shown, ElementType narrowest) const;
  bool reads_narrow_result(const std::vector<int>& group, const Feeds& shown, int bits) const;
  // `shown` less the overflowed 16-bit values that lead up to a node. Empty if there are none.
  std::optional<Feeds> without_overflows(int position, const Feeds& shown) const;
  // Whether a node only seems faulty, because the backend returned a wrong copy of an input that it had right.
  // `sound` is `shown` without the values found wrong so far.
  bool read_sound_values(int position, const Feeds& shown, const Feeds& sound) const;

  const BatchedRun& run_;
  BoundSettings settings_;
};

}  // namespace assay
