#pragma once

#include "reference_ops/composites/steps.h"

namespace assay {

// What stands between an expert's projections, from attribute 'activation_type' and those that go with it.
class ExpertActivation {
 public:
  explicit ExpertActivation(const Node& node);

  // Whether it needs a second operand, which multiplies the activated first.
  bool is_gated() const { return kind_ == Kind::kSwiGlu || kind_ == Kind::kGeGlu; }

  Tracked operator()(const Steps& steps, const Tracked& x, const std::optional<Tracked>& linear) const;

 private:
  enum class Kind : uint8_t { kRelu, kGelu, kSilu, kSwiGlu, kIdentity, kSquaredRelu, kGeGlu };

  Tracked swiglu(const Steps& steps, const Tracked& gate, const Tracked& linear) const;

  Kind kind_;
  bool exact_gelu_;
};

}  // namespace assay
