#pragma once

#include "reference_ops/primitives/windows/window.h"

// The vector loops over one gathered plane. Rows are often shorter than two vectors, so each ends in a masked one.
namespace assay {

// `input` holds float32 or float64.
void copy_plane_runs(const Tensor& input, int64_t offset, std::span<const WindowGather::Run> runs, int64_t step,
                     double* plane);

// Correlates a plane with one filter, adds `bias`, and rounds the output plane into `result` from `offset` on.
// `sums` is room for the output and the overrun.
void correlate_plane(const WindowGather& windows, const double* plane, const double* filter, double bias, double* sums,
                     Tensor& result, int64_t offset);

}  // namespace assay
