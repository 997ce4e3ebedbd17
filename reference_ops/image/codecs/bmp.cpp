#include <algorithm>
#include <array>
#include <bit>

#include "reference_ops/image/codecs/codecs.h"

// Windows and OS/2 bitmaps: palettes, bit fields, run lengths, and embedded JPEG and PNG.
namespace assay {
namespace {

enum Compression : uint32_t { kNone, kRuns8, kRuns4, kBitFields, kJpeg, kPng, kAlphaBitFields };

constexpr int64_t kFileHeaderBytes = 14;
constexpr int64_t kCoreHeaderBytes = 12;

class Bitmap {
 public:
  explicit Bitmap(std::string_view file) : file_(file), data_(number(10, 4)), header_bytes_(number(14, 4)) {
    const bool is_core = header_bytes_ == kCoreHeaderBytes;
    require(is_core || header_bytes_ >= 16, "BMP: the header is malformed");
    width_ = is_core ? number(18, 2) : static_cast<int32_t>(number(18, 4));
    const int64_t signed_height = is_core ? number(20, 2) : static_cast<int32_t>(number(22, 4));
    height_ = std::abs(signed_height);
    top_down_ = signed_height < 0;
    bits_ = number(is_core ? 24 : 28, 2);
    compression_ = header_bytes_ >= 20 ? number(30, 4) : 0;
  }

  Picture decode() const {
    require(data_ <= std::ssize(file_), "BMP: the file ends early");
    if (compression_ == kJpeg) return decode_jpeg(file_.substr(data_));
    if (compression_ == kPng) return decode_png(file_.substr(data_));
    if ((compression_ == kRuns8 && bits_ == 8) || (compression_ == kRuns4 && bits_ == 4)) return decode_runs();
    const bool has_fields =
        (compression_ == kBitFields || compression_ == kAlphaBitFields) && (bits_ == 16 || bits_ == 32);
    require((compression_ == kNone || has_fields) && (bits_ == 24 || (bits_ <= 32 && std::has_single_bit(bits_))),
            "BMP: compression ", compression_, " of ", bits_, " bits is not known");
    // The last row may lack its padding.
    require(data_ + (height_ - 1.0) * row_bytes() + ceil_divide(width_ * bits_, 8) <= file_.size(),
            "BMP: the file ends early");
    return bits_ <= 8 ? decode_indices() : decode_colours(has_fields);
  }

 private:
  using Palette = std::array<std::array<uint8_t, 3>, 256>;

  // Little-endian.
  int64_t number(int64_t offset, int64_t bytes) const {
    require(offset + bytes <= std::ssize(file_), "BMP: the file ends early");
    int64_t value = 0;
    while (bytes-- > 0) value = value << 8 | static_cast<uint8_t>(file_[offset + bytes]);
    return value;
  }

  // Index `i` of those packed from `offset` on, the first in the highest bits.
  int64_t packed_index(int64_t offset, int64_t i) const {
    return number(offset + i * bits_ / 8, 1) >> (8 - bits_ - i * bits_ % 8) & ((1 << bits_) - 1);
  }

  int64_t row_bytes() const { return ceil_divide(width_ * bits_, 32) * 4; }
  uint8_t* pixel(Picture& picture, int64_t y, int64_t x) const {
    return picture.row(top_down_ ? y : height_ - 1 - y) + 3 * x;
  }

  // Entries that the file lacks are black.
  Palette read_palette() const {
    const int64_t first = kFileHeaderBytes + header_bytes_;
    const int64_t entry_bytes = header_bytes_ == kCoreHeaderBytes ? 3 : 4;
    Palette palette = {};
    for (int64_t i = 0; i < std::min<int64_t>(1 << bits_, (data_ - first) / entry_bytes); ++i) {
      for (int c = 0; c < 3; ++c) palette[i][c] = number(first + i * entry_bytes + 2 - c, 1);
    }
    return palette;
  }

  Picture decode_indices() const {
    Picture picture(height_, width_, 3);
    const Palette palette = read_palette();
    for (int64_t y = 0; y < height_; ++y) {
      for (int64_t x = 0; x < width_; ++x)
        std::ranges::copy(palette[packed_index(data_ + y * row_bytes(), x)], pixel(picture, y, x));
    }
    return picture;
  }

  Picture decode_colours(bool has_fields) const {
    Picture picture(height_, width_, 3);
    picture.dropped_alpha =
        has_fields && (header_bytes_ >= 56 || compression_ == kAlphaBitFields) && number(66, 4) != 0;
    const int plain_bits = bits_ == 16 ? 5 : 8;
    for (int c = 0; c < 3; ++c) {
      const uint32_t mask = has_fields ? number(54 + 4 * c, 4) : ((1 << plain_bits) - 1) << (2 - c) * plain_bits;
      if (mask == 0) continue;
      const int shift = std::countr_zero(mask);
      const uint32_t largest = mask >> shift;
      picture.rescaled |= largest != 255;
      for (int64_t y = 0; y < height_; ++y) {
        for (int64_t x = 0, row = data_ + y * row_bytes(); x < width_; ++x) {
          const int64_t sample = (number(row + x * bits_ / 8, bits_ / 8) & mask) >> shift;
          pixel(picture, y, x)[c] = largest == 255 ? sample : to_byte(sample, largest);
        }
      }
    }
    return picture;
  }

  // Pairs of a count and a value. A count of 0 makes the value a command, or the length of a literal run.
  Picture decode_runs() const {
    enum Command { kEndOfRow, kEndOfImage, kSkip };
    Picture picture(height_, width_, 3);
    const Palette palette = read_palette();
    // What the runs skip takes the first colour.
    for (int64_t i = 0; i < height_ * width_; ++i) std::ranges::copy(palette[0], picture.row(0) + 3 * i);
    for (int64_t at = data_, x = 0, y = 0; y < height_ && (y < height_ - 1 || x < width_);) {
      const auto put = [&](int64_t index) {
        if (x < width_) std::ranges::copy(palette[index], pixel(picture, y, x++));
      };
      const int64_t count = number(at++, 1);
      const int64_t value = number(at++, 1);
      if (count > 0) {
        for (int64_t i = 0; i < count; ++i) put(packed_index(at - 1, i % (8 / bits_)));
      } else if (value == kEndOfRow) {
        x = 0;
        ++y;
      } else if (value == kEndOfImage) {
        break;
      } else if (value == kSkip) {
        x += number(at++, 1);
        y += number(at++, 1);
      } else {
        for (int64_t i = 0; i < value; ++i) put(packed_index(at, i));
        at += ceil_divide(value * bits_, 16) * 2;
      }
    }
    return picture;
  }

  std::string_view file_;
  int64_t data_;  // where the pixels start
  int64_t header_bytes_;
  int64_t width_;
  int64_t height_;
  bool top_down_;
  uint32_t bits_;
  uint32_t compression_;
};

}  // namespace

Picture decode_bmp(std::string_view file) { return Bitmap(file).decode(); }

}  // namespace assay
