#include "reference_ops/primitives/spectra/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "reference_ops/base/tensor.h"
#include "reference_ops/primitives/copying/transposition.h"
#include "reference_ops/primitives/functions/elementary.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

// Not std::complex, whose product takes a slow path to recover infinities.
struct Complex {
  double re, im;

  Complex operator+(Complex other) const { return {re + other.re, im + other.im}; }
  Complex operator-(Complex other) const { return {re - other.re, im - other.im}; }
  Complex operator*(Complex other) const { return {re * other.re - im * other.im, re * other.im + im * other.re}; }
  Complex operator*(double factor) const { return {re * factor, im * factor}; }
  Complex conjugate() const { return {re, -im}; }
  Complex times_minus_i() const { return {im, -re}; }
};

// Real and imaginary parts lie apart, so that loops over them vectorize.
struct Split {
  double* re;
  double* im;

  Complex operator[](int64_t i) const { return {re[i], im[i]}; }
  void set(int64_t i, Complex value) const {
    re[i] = value.re;
    im[i] = value.im;
  }
  Split swapped() const { return {im, re}; }
};

class Buffer : public Split {
 public:
  // The gap keeps the two parts of a power-of-two length out of each other's cache sets.
  explicit Buffer(int64_t size) : Split{}, memory_(Tensor(ElementType::kFloat64, {2, checked_add(size, kGap)})) {
    re = memory_.data();
    im = re + size + kGap;
  }

 private:
  static constexpr int64_t kGap = 40;
  Array<double> memory_;
};

// Sets roots[k] to exp(-2 pi i turn(k) / n) for k below `count`, where 0 <= turn(k) < n. Quarter turns are taken off in
// integers, so that rounding the angle costs next to nothing.
template <class Turn>
void unit_roots(Split roots, int64_t count, int64_t n, const Turn& turn) {
  constexpr int64_t kBlock = 256;
  parallel_for(ceil_divide(count, kBlock), 8 * kBlock, [&](int64_t begin, int64_t end) {
    std::array<double, kBlock> angles, sines, cosines;
    std::array<int64_t, kBlock> quarters;
    for (int64_t first = begin * kBlock; first < std::min(count, end * kBlock); first += kBlock) {
      const int64_t size = std::min(kBlock, count - first);
      for (int64_t i = 0; i < size; ++i) {
        const int64_t fourfold = 4 * turn(first + i);
        quarters[i] = (fourfold + n / 2) / n;
        angles[i] = static_cast<double>(fourfold - quarters[i] * n) / static_cast<double>(2 * n);
      }
      math::sinpi(angles.data(), sines.data(), size);
      math::cospi(angles.data(), cosines.data(), size);
      for (int64_t i = 0; i < size; ++i) {
        Complex root{cosines[i], -sines[i]};
        for (int64_t quarter = 0; quarter < quarters[i]; ++quarter) root = root.times_minus_i();
        roots.set(first + i, root);
      }
    }
  });
}

// The transform of `kRadix` points, whose roots of unity are `roots`.
template <int kRadix>
std::array<Complex, kRadix> butterfly(const std::array<Complex, kRadix>& x, const std::array<Complex, kRadix>& roots) {
  if constexpr (kRadix == 2) {
    return {x[0] + x[1], x[0] - x[1]};
  } else if constexpr (kRadix == 4) {
    const Complex even = x[0] + x[2], odd = x[1] + x[3], near = x[0] - x[2], far = (x[1] - x[3]).times_minus_i();
    return {even + odd, near + far, even - odd, near - far};
  } else {
    // Points j and kRadix - j meet conjugate roots.
    std::array<Complex, kRadix> y;
    y[0] = x[0];
#pragma GCC unroll 4
    for (int k = 1; k <= kRadix / 2; ++k) {
      y[0] = y[0] + (x[k] + x[kRadix - k]);
      Complex cosines = x[0], sines{-0.0, -0.0};
#pragma GCC unroll 4
      for (int j = 1; j <= kRadix / 2; ++j) {
        cosines = cosines + (x[j] + x[kRadix - j]) * roots[j * k % kRadix].re;
        sines = sines + (x[j] - x[kRadix - j]) * roots[j * k % kRadix].im;
      }
      y[k] = cosines - sines.times_minus_i();
      y[kRadix - k] = cosines + sines.times_minus_i();
    }
    return y;
  }
}

constexpr std::array<int64_t, 4> kSmallPrimes = {2, 3, 5, 7};

bool has_only_small_factors(int64_t n) {
  for (const int64_t prime : kSmallPrimes) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

// Stockham's algorithm, for lengths with only small factors.
class Stockham {
 public:
  explicit Stockham(int64_t length) : length_(length), roots_(length) {
    unit_roots(roots_, length / 2 + 1, length, [](int64_t k) { return k; });
    for (int64_t k = length / 2 + 1; k < length; ++k) roots_.set(k, roots_[length - k].conjugate());
  }

  // Transforms `width` interleaved signals. Each pass goes from `data` to `spare`, and then the two trade places.
  void transform(Split& data, Split& spare, int64_t width) const {
    for (int64_t rest = length_; rest > 1; std::swap(data, spare)) {
      const auto pass = rest % 4 == 0   ? &Stockham::pass<4>
                        : rest % 2 == 0 ? &Stockham::pass<2>
                        : rest % 3 == 0 ? &Stockham::pass<3>
                        : rest % 5 == 0 ? &Stockham::pass<5>
                                        : &Stockham::pass<7>;
      rest = (this->*pass)(rest, width, data, spare);
    }
  }

 private:
  // Splits each transform of length `rest` into `kRadix` shorter ones, and returns their length.
  template <int kRadix>
  int64_t pass(int64_t rest, int64_t width, Split from, Split to) const {
    const int64_t shorter = rest / kRadix, done = length_ / rest, run = done * width;
    std::array<Complex, kRadix> roots;
    for (int k = 0; k < kRadix; ++k) roots[k] = roots_[k * (length_ / kRadix)];
    parallel_for(shorter, kRadix * run, [&](int64_t begin, int64_t end) {
      vectorized([=, table = static_cast<Split>(roots_)] {
        for (int64_t p = begin; p < end; ++p) {
          std::array<Complex, kRadix> twiddles;
          for (int k = 0; k < kRadix; ++k) twiddles[k] = table[p * k * done];
#pragma GCC ivdep
          for (int64_t q = 0; q < run; ++q) {
            std::array<Complex, kRadix> x;
#pragma GCC unroll 8
            for (int j = 0; j < kRadix; ++j) x[j] = from[(p + j * shorter) * run + q];
            const std::array<Complex, kRadix> y = butterfly<kRadix>(x, roots);
            to.set(p * kRadix * run + q, y[0]);
#pragma GCC unroll 8
            for (int k = 1; k < kRadix; ++k) to.set((p * kRadix + k) * run + q, y[k] * twiddles[k]);
          }
        }
      });
    });
    return shorter;
  }

  int64_t length_;
  Buffer roots_;
};

// Multiplies point k of each of `width` interleaved signals by factors[k].
void modulate(Split data, Split factors, int64_t length, int64_t width) {
  vectorized([=] {
    for (int64_t k = 0; k < length; ++k) {
      const Complex factor = factors[k];
#pragma GCC ivdep
      for (int64_t i = k * width; i < (k + 1) * width; ++i) data.set(i, data[i] * factor);
    }
  });
}

// Any length. One with a large prime factor goes through Bluestein's convolution with a chirp.
class Plan {
 public:
  explicit Plan(int64_t length) : length_(length), padded_(padded_length(length)), stockham_(padded_) {
    if (padded_ == length) return;
    unit_roots(chirp_.emplace(length), length, 2 * length,
               [length](int64_t k) { return static_cast<int64_t>(static_cast<__int128>(k) * k % (2 * length)); });
    const Buffer first(padded_), second(padded_);
    Split filter = first, spare = second;
    for (int64_t k = 0; k < padded_; ++k) {
      const int64_t distance = std::min(k, padded_ - k);
      filter.set(k, distance < length ? (*chirp_)[distance].conjugate() : Complex{});
    }
    stockham_.transform(filter, spare, 1);
    const auto size = static_cast<double>(padded_);
    response_.emplace(padded_);
    for (int64_t k = 0; k < padded_; ++k) response_->set(k, {filter.re[k] / size, filter.im[k] / size});
  }

  // The points that each signal needs room for; those past its length must be zero.
  int64_t padded() const { return padded_; }

  // Returns whichever of the two buffers holds the result.
  Split transform(Split data, Split spare, int64_t width) const {
    if (chirp_) {
      modulate(data, *chirp_, length_, width);
      stockham_.transform(data, spare, width);
      modulate(data, *response_, padded_, width);
      data = data.swapped();
    }
    stockham_.transform(data, spare, width);
    if (chirp_) {
      data = data.swapped();
      modulate(data, *chirp_, length_, width);
    }
    return data;
  }

 private:
  static int64_t padded_length(int64_t length) {
    if (has_only_small_factors(length)) return length;
    // The least of 4, 5, 6, 7 and 8 times a power of two that holds the convolution.
    const int64_t least = checked_multiply(length, 8) / 4 - 1;
    const auto grain = static_cast<int64_t>(std::bit_floor<uint64_t>(least) / 4);
    return ceil_divide(least, grain) * grain;
  }

  int64_t length_;
  int64_t padded_;
  Stockham stockham_;
  std::optional<Buffer> chirp_;
  std::optional<Buffer> response_;  // the conjugate chirp's transform, normalised
};

constexpr int64_t kSideBySide = 8;
constexpr int64_t kTilePoints = 64;

// Copies between signals that lie one after another in `lanes` and side by side in `strip`.
template <bool kIntoStrip>
void exchange(double* lanes, Split strip, int64_t length, int64_t width) {
  const auto copy = [](double& in_lanes, double& in_strip) { kIntoStrip ? in_strip = in_lanes : in_lanes = in_strip; };
  if (width < kSideBySide) {
    for (int64_t i = 0; i < width; ++i) {
      for (int64_t k = 0; k < length; ++k) {
        copy(lanes[2 * (i * length + k)], strip.re[k * width + i]);
        copy(lanes[2 * (i * length + k) + 1], strip.im[k * width + i]);
      }
    }
    return;
  }
  alignas(64) std::array<double, 2 * kTilePoints * kSideBySide> tile;
  for (int64_t first = 0; first < length; first += kTilePoints) {
    const int64_t points = std::min(kTilePoints, length - first);
    if (kIntoStrip) transpose_tile(lanes + 2 * first, 2 * length, width, 2 * points, tile.data(), width);
    vectorized([=, &tile] {
      for (int64_t k = 0; k < points; ++k) {
#pragma GCC ivdep
        for (int64_t i = 0; i < kSideBySide; ++i) {
          copy(tile[2 * k * kSideBySide + i], strip.re[(first + k) * kSideBySide + i]);
          copy(tile[(2 * k + 1) * kSideBySide + i], strip.im[(first + k) * kSideBySide + i]);
        }
      }
    });
    if (!kIntoStrip) transpose_tile(tile.data(), width, 2 * points, width, lanes + 2 * first, 2 * length);
  }
}

}  // namespace

void fourier_transform(int64_t count, int64_t length, bool inverse, LaneVisitor load, LaneVisitor store) {
  if (count == 0) return;
  require(length > 0, "internal fault: a transform of length ", length);
  const Plan plan(length);
  // Signals go through side by side, a vector's worth, as long as they fit the cache together.
  constexpr int64_t kLongestSideBySide = 16384;
  const int64_t most = std::min<int64_t>(count, plan.padded() <= kLongestSideBySide ? kSideBySide : 1);
  // Exchanging real and imaginary parts before and after turns the forward transform into the inverse.
  const auto directed = [inverse](Split strip) { return inverse ? strip.swapped() : strip; };
  const auto lane_of = [length](double* lanes, int64_t i) {
    return ComplexLane{std::span(lanes + 2 * i * length, 2 * length)};
  };
  parallel_for(ceil_divide(count, most), 8 * most * plan.padded(), [&](int64_t begin, int64_t end) {
    const Buffer data(most * plan.padded()), spare(most * plan.padded());
    for (int64_t first = begin * most; first < std::min(count, end * most); first += most) {
      const int64_t width = std::min(most, count - first);
      // Whichever buffer is idle holds the lanes, across both its parts.
      for (int64_t i = 0; i < width; ++i) load(first + i, lane_of(spare.re, i));
      exchange<true>(spare.re, directed(data), length, width);
      for (double* part : {data.re, data.im}) std::fill(part + width * length, part + width * plan.padded(), 0);
      const Split result = plan.transform(data, spare, width);
      double* idle = result.re == data.re || result.re == data.im ? spare.re : data.re;
      exchange<false>(idle, directed(result), length, width);
      for (int64_t i = 0; i < width; ++i) store(first + i, lane_of(idle, i));
    }
  });
}

}  // namespace assay
