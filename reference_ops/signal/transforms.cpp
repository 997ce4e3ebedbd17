#include <algorithm>
#include <cmath>

#include "reference_ops/core/traits.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/spectra/fourier.h"

namespace assay {
namespace {

// A tensor's last axis holds a real number, or a real and an imaginary part.
bool is_complex(const Tensor& signal) {
  if (!is_floating(signal.type())) unsupported("cannot transform elements of type ", signal.type());
  require(signal.rank() >= 2 && (signal.dim(-1) == 1 || signal.dim(-1) == 2), "a signal of shape ", signal.shape(),
          " does not end in an axis of 1 (real) or 2 (complex)");
  return signal.dim(-1) == 2;
}

// Fills a lane with `count` numbers of such a tensor from number `first` on, and then with zeros.
void read_signal(const Tensor& signal, int64_t first, int64_t count, ComplexLane lane) {
  const int64_t parts = signal.dim(-1);
  read(signal, first * parts, lane.parts.first(count * parts));
  for (int64_t k = parts == 1 ? count : 0; k-- > 0;) {
    lane.real(k) = lane.parts[k];
    lane.imaginary(k) = 0;
  }
  std::ranges::fill(lane.parts.subspan(2 * count), 0);
}

int64_t one_sided_bins(const Node& node, int64_t length, bool complex_input) {
  if (complex_input)
    node.deviation("'onesided' is set for a complex signal; the first half of its spectrum is returned");
  return length / 2 + 1;
}

// The first and the middle bin of a real signal are real, whatever rounding made of them.
void clear_imaginary_edges(ComplexLane spectrum, int64_t length) {
  spectrum.imaginary(0) = 0;
  if (length % 2 == 0) spectrum.imaginary(length / 2) = 0;
}

void mirror_spectrum(ComplexLane spectrum, int64_t length) {
  clear_imaginary_edges(spectrum, length);
  for (int64_t k = 1; 2 * k < length; ++k) {
    spectrum.real(length - k) = spectrum.real(k);
    spectrum.imaginary(length - k) = -spectrum.imaginary(k);
  }
}

// Scales a float64 signal down where the transform's partial sums could overflow. Gives the factor that undoes it.
double make_headroom(const Tensor& signal, ComplexLane lane) {
  constexpr double kHeadroom = 0x1p80;
  const auto is_huge = [](double part) { return std::isinf(part * kHeadroom); };
  if (signal.type() != ElementType::kFloat64 || std::ranges::none_of(lane.parts, is_huge)) return 1;
  for (double& part : lane.parts) part /= kHeadroom;
  return kHeadroom;
}

void undo_headroom(double factor, ComplexLane lane) {
  for (size_t i = 0; factor != 1 && i < lane.parts.size(); ++i) lane.parts[i] *= factor;
}

void dft(Node& node) {
  const Tensor& x = node.input(0);
  const bool complex_input = is_complex(x);
  const int64_t given_axis = node.has_input(2) ? node.input_integer(2) : node.integer_or("axis", -2);
  const int64_t axis = normalize_axis(given_axis, x.rank());
  require(axis < x.rank() - 1, "axis ", given_axis, " holds the real and imaginary parts, not a signal");
  const bool inverse = node.flag("inverse");
  const bool one_sided = node.flag("onesided");
  const bool real_output = inverse && one_sided;
  if (real_output && !complex_input) node.deviation("the one-sided spectrum is real, not complex");

  const int64_t length = node.has_input(1) ? node.input_integer(1)
                         : real_output     ? checked_multiply(2, x.dim(axis) - 1)
                                           : x.dim(axis);
  require(length > 0 || (length == 0 && !one_sided), "the transform's length is ", length, ", but must be positive");
  Shape shape = x.shape();
  const int64_t bins = shape[axis] = one_sided && !inverse ? one_sided_bins(node, length, complex_input) : length;
  shape.back() = real_output ? 1 : 2;
  if (element_count(shape) == 0) return node.output(Tensor(x.type(), shape));

  // The axis trades places with the last but one, which makes each signal contiguous.
  Ints order = count_up(x.rank());
  std::swap(order[axis], order[x.rank() - 2]);
  std::swap(shape[axis], shape[x.rank() - 2]);
  const Tensor signals = transpose(x, order);
  Tensor y = node.allocate(x.type(), shape);
  const int64_t used = std::min(x.dim(axis), real_output ? length / 2 + 1 : length);
  const int64_t kept = bins * shape.back();
  std::vector<double> headroom(y.size() / kept);
  const auto load = [&](int64_t index, ComplexLane lane) {
    read_signal(signals, index * x.dim(axis), used, lane);
    if (real_output) mirror_spectrum(lane, length);
    headroom[index] = make_headroom(x, lane);
  };
  const auto store = [&](int64_t index, ComplexLane lane) {
    if (!complex_input) clear_imaginary_edges(lane, length);
    for (int64_t k = 0; k < bins && real_output; ++k) lane.parts[k] = lane.real(k);
    if (inverse) {
      for (double& part : lane.parts.first(kept)) part /= static_cast<double>(length);
    }
    undo_headroom(headroom[index], lane);
    write(lane.parts.first(kept), y, index * kept);
  };
  fourier_transform(y.size() / kept, length, inverse, load, store);
  node.output(transpose(y, order));
}

void stft(Node& node) {
  Tensor x = node.input(0);
  if (x.rank() == 2) {
    node.deviation("the signal lacks the last axis for real and imaginary parts, and is taken to be real");
    x = x.reshaped(joined(x.shape(), {1}));
  }
  require(x.rank() == 3, "the signal must have rank 3, not shape ", x.shape());
  const bool complex_input = is_complex(x);
  const int64_t hop = node.input_integer(1);
  require(hop > 0, "input 'frame_step' is ", hop, ", but must be positive");
  const bool windowed = node.has_input(2);
  const Array<const double> window = windowed ? widen<double>(node.input(2)) : Array<const double>();
  const int64_t length = node.has_input(3) ? node.input_integer(3) : windowed ? window.size() : x.dim(1);
  require(length > 0, "the frame's length is ", length, ", but must be positive");
  require(!windowed || window.shape() == Shape{length}, "a window of shape ", window.shape(),
          " does not fit frames of length ", length);
  const int64_t frames = floor_divide(x.dim(1) - length, hop) + 1;
  require(frames >= 0, "frames of length ", length, " do not fit a signal of length ", x.dim(1));
  const int64_t bins = node.flag("onesided") ? one_sided_bins(node, length, complex_input) : length;

  Tensor y = node.allocate(x.type(), {x.dim(0), frames, bins, 2});
  std::vector<double> headroom(x.dim(0) * frames);
  const auto load = [&](int64_t index, ComplexLane lane) {
    read_signal(x, index / frames * x.dim(1) + index % frames * hop, length, lane);
    for (int64_t k = 0; k < length && windowed; ++k) {
      lane.real(k) *= window[k];
      if (complex_input) lane.imaginary(k) *= window[k];
    }
    headroom[index] = make_headroom(x, lane);
  };
  const auto store = [&](int64_t index, ComplexLane lane) {
    if (!complex_input) clear_imaginary_edges(lane, length);
    undo_headroom(headroom[index], lane);
    write(lane.parts.first(2 * bins), y, 2 * index * bins);
  };
  fourier_transform(x.dim(0) * frames, length, false, load, store);
  node.output(y);
}

const Family kTransforms("Fourier transforms", [](Registry& registry) {
  registry.add("DFT", 17, dft);
  registry.add("STFT", 17, stft);
  registry.declare({"DFT"}, {.shapes = {1, 2}});
  registry.declare({"STFT"}, {.shapes = {1, 3}, .weights = {2}});
});

}  // namespace
}  // namespace assay
