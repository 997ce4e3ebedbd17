#include <algorithm>

#include "reference_ops/core/registry.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/fourier.h"
#include "reference_ops/primitives/lanes.h"

namespace assay {
namespace {

// A tensor's last axis holds a real number, or a real and an imaginary part.
bool is_complex(const Tensor& signal) {
  if (!is_floating(signal.type())) unsupported("cannot transform elements of type ", signal.type());
  require(signal.rank() >= 2 && (signal.dim(-1) == 1 || signal.dim(-1) == 2), "a signal of shape ", signal.shape(),
          " does not end in an axis of 1 (real) or 2 (complex)");
  return signal.dim(-1) == 2;
}

// Where the numbers along one axis of such a tensor lie.
class SignalAxis {
 public:
  SignalAxis(const Shape& shape, int64_t axis) : lanes_(shape, axis), parts_(shape.back()) {}

  int64_t count() const { return lanes_.count() / parts_; }
  int64_t step() const { return lanes_.inner; }
  int64_t start(int64_t lane) const {
    return lane * parts_ / lanes_.inner * lanes_.length * lanes_.inner + lane * parts_ % lanes_.inner;
  }

 private:
  Lanes lanes_;
  int64_t parts_;
};

int64_t one_sided_bins(const Node& node, int64_t length, bool complex_input) {
  if (complex_input) node.deviation("a complex signal has no one-sided spectrum; it gets the first half of its own");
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
  const Array<double> y(Tensor(x.type(), ElementType::kFloat64, shape));
  if (y.size() == 0) return node.output(y);

  const Array<const double> signal = widen<double>(x);
  const SignalAxis in(x.shape(), axis), out(shape, axis);
  const int64_t used = std::min(x.dim(axis), real_output ? length / 2 + 1 : length);
  const auto load = [&](int64_t index, ComplexLane lane) {
    const double* from = signal.data() + in.start(index);
    for (int64_t k = 0; k < used; ++k) lane.real(k) = from[k * in.step()];
    for (int64_t k = 0; k < used && complex_input; ++k) lane.imaginary(k) = from[k * in.step() + 1];
    if (real_output) mirror_spectrum(lane, length);
  };
  const auto store = [&](int64_t index, ComplexLane lane) {
    double* to = y.data() + out.start(index);
    if (!complex_input) clear_imaginary_edges(lane, length);
    const auto normalised = [&](double value) { return inverse ? value / static_cast<double>(length) : value; };
    for (int64_t k = 0; k < bins; ++k) {
      to[k * out.step()] = normalised(lane.real(k));
      if (!real_output) to[k * out.step() + 1] = normalised(lane.imaginary(k));
    }
  };
  fourier_transform(out.count(), length, inverse, load, store);
  node.output(y);
}

void stft(Node& node) {
  Tensor x = node.input(0);
  if (x.rank() == 2) {
    node.deviation("the signal has no axis for its parts, and is taken to be real");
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

  const Array<double> y(Tensor(x.type(), ElementType::kFloat64, {x.dim(0), frames, bins, 2}));
  const Array<const double> signal = widen<double>(x);
  const auto load = [&, samples = x.dim(1), parts = x.dim(2)](int64_t index, ComplexLane lane) {
    const double* from = &signal[(index / frames * samples + index % frames * hop) * parts];
    for (int64_t k = 0; k < length; ++k) {
      const double weight = windowed ? window[k] : 1;
      lane.real(k) = from[k * parts] * weight;
      if (complex_input) lane.imaginary(k) = from[k * parts + 1] * weight;
    }
  };
  const auto store = [&](int64_t index, ComplexLane lane) {
    if (!complex_input) clear_imaginary_edges(lane, length);
    for (int64_t k = 0; k < bins; ++k) {
      y[2 * (index * bins + k)] = lane.real(k);
      y[2 * (index * bins + k) + 1] = lane.imaginary(k);
    }
  };
  fourier_transform(x.dim(0) * frames, length, false, load, store);
  node.output(y);
}

const Family kTransforms("Fourier transforms", [](Registry& registry) {
  registry.add("DFT", 17, dft);
  registry.add("STFT", 17, stft);
});

}  // namespace
}  // namespace assay
