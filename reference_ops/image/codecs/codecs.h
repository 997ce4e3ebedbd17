#pragma once

#include <string_view>

#include "reference_ops/base/tensor.h"

// Image files to pixels. Each decoder throws an `invalid` Error for a file that it cannot decode.
namespace assay {

// Samples as the file stores them: neither gamma nor a colour profile is applied, and alpha is dropped.
struct Picture {
  // Refuses more than 2^28 pixels.
  static void check_size(int64_t height, int64_t width);

  // Black. `channels` is 1 for grey or 3 for RGB.
  Picture(int64_t height, int64_t width, int64_t channels);

  uint8_t* row(int64_t y) { return reinterpret_cast<uint8_t*>(pixels.mutable_bytes(y * row_bytes)); }

  Tensor pixels;  // uint8 [height, width, channels]
  int64_t row_bytes;
  // What was decided on the way, where decoders differ.
  bool dropped_alpha = false;
  bool rescaled = false;   // from samples of other than 8 bits
  bool converted = false;  // from another colour space or orientation
  int leeway = 0;          // how far a lossy format lets the samples of correct decoders differ
  int chroma_step = 1;  // the most pixels along an axis that share a colour, which each decoder spreads in its own way
};

// An inverse DCT may be off by 1 in each component, which the colour conversion magnifies.
inline constexpr int kJpegLeeway = 4;

// The nearest of 0 to 255 to a sample that runs from 0 to `largest`.
inline uint8_t to_byte(uint64_t sample, uint64_t largest) { return (sample * 255 + largest / 2) / largest; }

Picture decode_bmp(std::string_view file);
Picture decode_jpeg(std::string_view file);
Picture decode_jpeg2000(std::string_view file);
Picture decode_png(std::string_view file);
Picture decode_pnm(std::string_view file);
Picture decode_tiff(std::string_view file);
Picture decode_webp(std::string_view file);

// Whichever of them the file's signature calls for.
Picture decode_image(std::string_view file);

}  // namespace assay
