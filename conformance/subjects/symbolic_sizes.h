#pragma once

#include "conformance/subjects/input_roles.h"

namespace assay {

// Works out the sizes of symbolic dimensions from those that are known and the sums that tie them together.
class SymbolicSizes {
 public:
  explicit SymbolicSizes(DimensionSizes known) : sizes_(std::move(known)) {}

  // Unless its size is known already.
  void suggest(const std::string& name, int64_t size) { sizes_.emplace(name, size); }
  bool knows(const std::string& name) const { return sizes_.contains(name); }
  // Says that `total` is the sum of the parts. It replaces what was said before of a symbolic `total`.
  void add_sum(const Dimension& total, const std::vector<Dimension>& parts);
  // Reads a name such as "past + new" or "2*n - 1" as a sum, if it mentions one of `others`. Gives the names in it.
  std::vector<std::string> add_spelled_sum(const std::string& name, const std::set<std::string>& others);

  struct Solution {
    DimensionSizes sizes;
    std::vector<std::string> guessed;
  };
  // Gives each of `names` a size. Those that no sum settles are guessed to be 1, in this order.
  Solution solve(const std::vector<std::string>& names);

 private:
  // The constant and the multiples of the named sizes add up to 0.
  struct Equation {
    std::string total;
    std::map<std::string, int64_t> factors;
    int64_t constant = 0;
  };

  bool settle_one(const Equation& equation);

  DimensionSizes sizes_;
  std::vector<Equation> equations_;
};

}  // namespace assay
