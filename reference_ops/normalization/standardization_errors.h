#pragma once

#include "reference_ops/bounds/terms.h"
#include "reference_ops/composites/tracked.h"
#include "reference_ops/normalization/moments.h"

namespace assay {

// The coarsest arithmetic that the node's types invite.
struct Working {
  explicit Working(const ErrorBudget& budget);

  double unit = 0x1p-53, limit = HUGE_VAL, tiny = 0x1p-1022;
  double sum_unit, sum_limit;

 private:
  void admit(ElementType type);
};

// A mean and a variance for each lane, or their errors.
struct Statistics {
  Tensor mean;
  Tensor variance;
};

// The errors of y = (x - mean) / sqrt(variance + epsilon) * scale + bias. All the rest broadcasts to x.
class Standardization {
 public:
  using Figure = bound_terms::Figure;

  Standardization(ErrorBudget& budget, Tracked x, double epsilon)
      : budget_(budget), working_(budget), x_(std::move(x)), epsilon_(epsilon) {}

  void take_statistics(const Ints& axes, Centre centre);
  // Statistics that are inputs, and have no error of their own.
  void assume_statistics(Statistics given);

  Statistics errors(Figure figure) const;
  // The relative error of 1 / sqrt(variance + epsilon).
  Tensor inverse_error(const Statistics& error) const;

  // Given a `second_stage`, the standardized value and its product with the scale are each rounded to that type.
  Tensor output_error(Figure figure, const Tensor& scale, const Tensor& bias,
                      std::optional<ElementType> second_stage) const;
  // Allows the first output that error.
  void allow_output(const Tensor& scale, const Tensor& bias, bool two_stages) const;

  double count() const { return count_; }
  const Working& working() const { return working_; }

  Statistics exact;

 private:
  Tensor average(const Tensor& values) const;
  Tensor inverse_deviation() const;
  void limit_lean(const Tensor& scale, const Tensor& bias) const;

  ErrorBudget& budget_;
  Working working_;
  Tracked x_;
  double epsilon_;
  Ints axes_;
  Tensor mean_magnitude_;
  bool centred_ = true;
  bool assumed_ = false;
  double count_ = 1;
};

}  // namespace assay
