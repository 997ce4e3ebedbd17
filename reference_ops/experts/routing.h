#pragma once

#include "reference_ops/composites/steps.h"

namespace assay {

// The tokens that one expert is given, and the weight of its result for each: [tokens, 1].
struct Assignment {
  Ints tokens;
  Tracked weights;
};

struct Routing {
  std::vector<Assignment> experts;
  // Tokens whose experts or weights an honest backend may choose otherwise.
  Ints doubtful_tokens;
};

// Gives each token to the `k` experts with the highest scores in input 'router_probs'.
Routing route_tokens(const Steps& steps, int64_t tokens, int64_t experts);

}  // namespace assay
