#pragma once

namespace assay {

// An honest error's standard deviation, as a share of a bound that it practically never exceeds. Where noise is
// estimated, `ErrorBudget::allow` multiplies by it, so a rule that has the deviation itself divides by it first.
inline constexpr double kNoiseShare = 0.25;

}  // namespace assay
