#include <algorithm>
#include <array>
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/parallel.h"

// Weights for a signal before its transform, and for its spectrum afterwards.
namespace assay {
namespace {

// The windows' sums of cosines, as polynomials in s = sin^2(pi n / N), which do not cancel at the ends.
double hann(double s) { return s; }
double hamming(double s) { return (2 + 21 * s) / 23; }
double blackman(double s) { return s * (9 + 16 * s) / 25; }

void window(Node& node, FunctionRef<double(double)> formula) {
  const int64_t size = node.input_integer(0);
  Tensor result = node.allocate(element_type_from_number(node.integer("output_datatype")), {size});
  const int64_t period = node.flag("periodic") ? size : size - 1;
  if (size == 1 && period == 0) node.unspecified("a symmetric window of size 1 holds the window's peak value");
  constexpr int64_t kBlock = 512;
  parallel_for(size, 8, [&](int64_t begin, int64_t end) {
    std::array<double, kBlock> block;
    for (int64_t first = begin; first < end; first += kBlock) {
      const std::span values = std::span(block).first(std::min(kBlock, end - first));
      for (int64_t i = 0, n = first; i < std::ssize(values); ++i, ++n) {
        values[i] = period == 0 ? 0.5 : static_cast<double>(std::min(n, period - n)) / static_cast<double>(period);
      }
      math::sinpi(values.data(), values.data(), std::ssize(values));
      for (double& value : values) value = formula(value * value);
      write(values, result, first);
    }
  });
  node.output(std::move(result));
}

template <double (*kFormula)(double)>
void fixed_window(Node& node) {
  window(node, [](double s) { return kFormula(s); });
}

void hamming_with_coefficients(Node& node) {
  if (node.input_integer(0) == 0) node.deviation("the size is 0, but must be positive");
  window(node,
         [alpha = node.real("alpha"), beta = node.real("beta")](double s) { return alpha - beta + 2 * beta * s; });
}

// The text gives only the mel scale. Where the triangles stand is as the official data has it.
void mel_weight_matrix(Node& node) {
  const int64_t bands = node.input_integer(0);
  const int64_t dft_length = node.input_integer(1);
  const int64_t sample_rate = node.input_integer(2);
  const double lower = node.input_real(3);
  const double upper = node.input_real(4);
  require(dft_length >= 0 && sample_rate > 0, "'dft_length' must not be negative, and 'sample_rate' must be positive");
  require(0 <= lower && lower <= upper && std::isfinite(upper), "the edges ", lower, " and ", upper,
          " are not a range of frequencies");
  const int64_t bins = dft_length / 2 + 1;
  const Array<double> weights(element_type_from_number(node.integer("output_datatype")), {bins, bands});

  // The constant factor of the mel scale cancels on the way back to hertz.
  constexpr double kCornerHertz = 700;
  const double first_mel = math::log1p(lower / kCornerHertz);
  const double mel_step = (math::log1p(upper / kCornerHertz) - first_mel) / static_cast<double>(bands + 2);
  const auto bin_of = [&](int64_t point) {
    const double hertz =
        point == 0 ? lower : kCornerHertz * math::expm1(first_mel + static_cast<double>(point) * mel_step);
    return std::floor((static_cast<double>(dft_length) + 1) * hertz / static_cast<double>(sample_rate));
  };
  const auto row_of = [bins](double bin) { return static_cast<int64_t>(std::min(bin, static_cast<double>(bins))); };
  for (int64_t band = 0; band < bands; ++band) {
    const double left = bin_of(band), peak = bin_of(band + 1), right = bin_of(band + 2);
    for (int64_t row = row_of(left); row < row_of(std::max(right, peak + 1)); ++row) {
      const auto bin = static_cast<double>(row);
      weights[row * bands + band] = bin == peak  ? 1
                                    : bin < peak ? (bin - left) / (peak - left)
                                                 : (right - bin) / (right - peak);
    }
  }
  if (bands > 0 && std::max(bin_of(bands) + 1, bin_of(bands + 1)) > static_cast<double>(bins)) {
    node.unspecified("bands that reach past half the sample rate are cut off there");
  }
  node.output(weights);
}

const Family kWeights("signal weights", [](Registry& registry) {
  registry.add("HannWindow", 17, fixed_window<hann>);
  registry.add("HammingWindow", 17, fixed_window<hamming>);
  registry.add("HammingWindow", 29, hamming_with_coefficients);
  registry.add("BlackmanWindow", 17, fixed_window<blackman>);
  registry.add("MelWeightMatrix", 17, mel_weight_matrix);
  registry.declare({"HannWindow", "HammingWindow", "BlackmanWindow"}, {.shapes = {0}});
  registry.declare({"MelWeightMatrix"}, {.step = true, .shapes = {0, 1}});
});

}  // namespace
}  // namespace assay
