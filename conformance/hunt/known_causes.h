#pragma once

#include <mutex>
#include <set>

#include "conformance/diagnosis/reduction.h"

namespace assay {

// Recognizes in one trial an error, crash or hang that was reduced before. A reduction takes dozens, and each of
// them that crashes or hangs costs a new worker. Any number of threads may use it.
class KnownCauses {
 public:
  struct Match {
    std::string name;
    Specimen part;  // the nodes at fault
  };

  // `trial` is the failure of the whole graph, and `name` that of the fault which the reduction found in it.
  void remember(const Specimen& whole, const SpecimenTrial& trial, const Reduction& reduction, const std::string& name);
  // A fault with the same message, whose operators fail in that way here too without the rest of the graph.
  std::optional<Match> recognize(const Specimen& whole, const SpecimenTrial& trial, Worker& worker,
                                 const BoundSettings& bounds) const;

 private:
  struct Known {
    auto operator<=>(const Known&) const = default;

    int nodes;
    std::set<std::string> ops;
    std::string name;
  };

  mutable std::mutex mutex_;
  std::map<std::pair<Outcome, std::string>, std::set<Known>> by_cause_;
};

}  // namespace assay
