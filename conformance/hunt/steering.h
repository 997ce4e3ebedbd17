#pragma once

#include <mutex>
#include <unordered_map>

#include "conformance/diagnosis/specimen.h"
#include "conformance/generation/graphs/drawn_graph.h"

namespace assay {

// Learns which single nodes a backend refuses or gets wrong, and keeps such nodes out of most graphs. It counts passes
// and failures for each feature of a node: its version and types, each attribute's value, each input's rank. A feature
// that only ever fails soon becomes rare, while the operator's other uses go on. Any number of threads may use it.
class Steering {
 public:
  // Each learns from every node of the main graph.
  void learn_pass(const Specimen& specimen) { learn(specimen, true); }
  void learn_failure(const Specimen& specimen) { learn(specimen, false); }

  // `caution`, from 0 to 1, is the trust that a feature needs. Drawn anew for each graph, it lets a suspect back in now
  // and then, so that one which was blamed wrongly can clear itself.
  GraphFilter filter(double caution) const;

 private:
  using Feature = uint64_t;
  struct Tally {
    double passes = 0;
    double failures = 0;
  };

  void learn(const Specimen& specimen, bool has_passed);
  bool trusts(const std::vector<Feature>& features, double caution) const;

  mutable std::mutex mutex_;
  std::unordered_map<Feature, Tally> tallies_;
};

}  // namespace assay
