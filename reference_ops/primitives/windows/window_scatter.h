#pragma once

#include "reference_ops/primitives/windows/window.h"

namespace assay {

// The reverse of the window gather: adds what each tap holds at each output position to the input element under it.
// Taps on padding are dropped, and the padding may be negative.
class WindowScatter {
 public:
  explicit WindowScatter(const Window& window);

  // `columns` is [taps, positions]. Each element of `plane` gets its terms in the order of the taps.
  template <class T>
  void add(const T* columns, T* plane) const;

 private:
  // Positions along the last axis whose tap falls on the input.
  struct Run {
    int64_t source, target, length;
  };

  int64_t target_step_;
  std::vector<Run> runs_;
};

}  // namespace assay
