#include "reference_ops/primitives/lanes/lanes.h"

#include <algorithm>
#include <array>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/transposition.h"
#include "reference_ops/primitives/parallel.h"

namespace assay {
namespace {

constexpr int64_t kStripTile = 2048;

// Neighbouring lanes that are not contiguous: `length` rows of `count` elements, `line` apart in their tensor.
// In scratch space each lane is contiguous, and they are `pitch` apart.
struct Strip {
  int64_t offset, length, count, line, pitch;
};

// Calls `move(offset, values)` on the runs of a tensor that make up `rows` rows of a strip from `first` on.
template <class T, class F>
void for_each_run(const Strip& strip, int64_t first, int64_t rows, T* tile, const F& move) {
  const int64_t offset = strip.offset + first * strip.line;
  if (strip.count == strip.line) return move(offset, std::span(tile, rows * strip.count));
  for (int64_t k = 0; k < rows; ++k) move(offset + k * strip.line, std::span(tile + k * strip.count, strip.count));
}

template <class T>
void read_strip(const Tensor& input, const Strip& strip, T* lanes) {
  alignas(64) std::array<T, kStripTile> tile;
  const int64_t height = kStripTile / strip.count;
  for (int64_t first = 0; first < strip.length; first += height) {
    const int64_t rows = std::min(height, strip.length - first);
    for_each_run(strip, first, rows, tile.data(), [&](int64_t at, std::span<T> run) { read(input, at, run); });
    transpose_tile(tile.data(), strip.count, rows, strip.count, lanes + first, strip.pitch);
  }
}

template <class T>
void write_strip(const T* lanes, const Strip& strip, Tensor& result) {
  alignas(64) std::array<T, kStripTile> tile;
  const int64_t height = kStripTile / strip.count;
  for (int64_t first = 0; first < strip.length; first += height) {
    const int64_t rows = std::min(height, strip.length - first);
    transpose_tile(lanes + first, strip.pitch, strip.count, rows, tile.data(), strip.count);
    for_each_run(strip, first, rows, tile.data(), [&](int64_t at, std::span<T> run) { write(run, result, at); });
  }
}

// Lanes a multiple of a page apart would all fall in the same cache sets.
int64_t padded(int64_t length) { return length % 64 == 0 ? length + 8 : length; }

}  // namespace

Lanes::Lanes(const Shape& shape, int64_t first, int64_t last)
    : outer(element_count(shape, 0, first)),
      length(element_count(shape, first, last)),
      inner(element_count(shape, last, std::ssize(shape))) {}

template <Arithmetic Out, Arithmetic In>
Tensor map_lanes(Tensor result, const Tensor& input, const Lanes& lanes,
                 FunctionRef<void(int64_t, std::span<const In>, std::span<Out>)> formula) {
  if (result.size() == 0) return result;
  require(lanes.count() > 0 && input.size() == lanes.count() * lanes.length && result.size() % lanes.count() == 0,
          "internal fault: lanes do not fit their tensors");
  const int64_t in_length = lanes.length;
  const int64_t out_length = result.size() / lanes.count();
  const int64_t longest = std::max(in_length, out_length);

  // A group is neighbouring lanes that are converted together: whole lanes if they are contiguous, else a strip.
  const bool contiguous = lanes.inner == 1;
  const int64_t line = contiguous ? lanes.outer : lanes.inner;
  const int64_t fair_share = ceil_divide(lanes.count(), spare_threads());
  const int64_t width =
      std::min(line, contiguous ? ceil_divide(1024, longest)
                                : std::min(fair_share, std::clamp<int64_t>(32768 / longest, 16, 128)));
  const int64_t groups_per_line = ceil_divide(line, width);
  const int64_t in_pitch = contiguous ? in_length : padded(in_length);
  const int64_t out_pitch = contiguous ? out_length : padded(out_length);
  const bool in_place = contiguous && input.storage() == kStorageOf<In>;
  parallel_for(lanes.count() / line * groups_per_line, 2 * width * longest, [&](int64_t begin, int64_t end) {
    const Array<In> in(Tensor(kStorageOf<In>, {in_place ? 0 : width * in_pitch}));
    const Array<Out> out(Tensor(kStorageOf<Out>, {width * out_pitch}));
    for (int64_t group = begin; group < end; ++group) {
      const int64_t outer = group / groups_per_line;
      const int64_t first = group % groups_per_line * width;
      const int64_t count = std::min(width, line - first);
      const In* values = in.data();
      if (in_place) {
        values = reinterpret_cast<const In*>(input.bytes(first * in_length));
      } else if (contiguous) {
        read(input, first * in_length, in.span(0, count * in_length));
      } else {
        read_strip(input, {outer * in_length * line + first, in_length, count, line, in_pitch}, in.data());
      }
      for (int64_t i = 0; i < count; ++i) {
        formula(outer * line + first + i, std::span(values + i * in_pitch, in_length),
                out.span(i * out_pitch, out_length));
      }
      if (contiguous) {
        write(out.span(0, count * out_length), result, first * out_length);
      } else {
        write_strip(out.data(), {outer * out_length * line + first, out_length, count, line, out_pitch}, result);
      }
    }
  });
  return result;
}

template <class Out, class In>
using Formula = FunctionRef<void(int64_t, std::span<const In>, std::span<Out>)>;
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<double, double>);
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<double, int64_t>);
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<int64_t, int64_t>);
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<uint64_t, uint64_t>);
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<int64_t, double>);
template Tensor map_lanes(Tensor, const Tensor&, const Lanes&, Formula<int64_t, uint64_t>);

}  // namespace assay
