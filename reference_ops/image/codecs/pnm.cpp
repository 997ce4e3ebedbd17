#include <algorithm>
#include <charconv>

#include "reference_ops/image/codecs/codecs.h"

// Netpbm's bitmaps, greymaps and pixmaps, plain (P1 to P3) and raw (P4 to P6), and its arbitrary maps (P7).
namespace assay {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";
constexpr std::string_view kSpaceOrComment = " \t\r\n\v\f#";

class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) {}

  // At most `longest` characters, after any space and comments.
  std::string_view word(size_t longest = std::string_view::npos) {
    for (take(rest_.find_first_not_of(kSpace)); rest_.starts_with('#'); take(rest_.find_first_not_of(kSpace)))
      skip_line();
    require(!rest_.empty(), "PNM: the file ends early");
    return take(std::min(longest, rest_.substr(0, longest).find_first_of(kSpaceOrComment)));
  }

  int64_t number(size_t longest = std::string_view::npos) {
    const std::string_view digits = word(longest);
    uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    require(error == std::errc() && end == digits.end(), "PNM: a number is malformed");
    return value;
  }

  void skip_line() { take(rest_.find_first_of("\r\n")); }

  // Raw samples start one character after the header. A CRLF counts as one where the file has just a byte to spare.
  std::string_view raster(double size) {
    if (rest_.starts_with('#')) skip_line();
    take(rest_.starts_with("\r\n") && rest_.size() == size + 2 ? 2 : 1);
    require(size <= rest_.size(), "PNM: the file ends early");
    return rest_;
  }

  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

struct Header {
  int64_t width = 0, height = 0, depth = 0, largest = 0;
};

Header read_named_header(Tokens& tokens) {
  Header header;
  for (std::string_view key = tokens.word(); key != "ENDHDR"; key = tokens.word()) {
    int64_t* field = key == "WIDTH"    ? &header.width
                     : key == "HEIGHT" ? &header.height
                     : key == "DEPTH"  ? &header.depth
                     : key == "MAXVAL" ? &header.largest
                                       : nullptr;
    if (field != nullptr) *field = tokens.number();
    tokens.skip_line();
  }
  return header;
}

}  // namespace

Picture decode_pnm(std::string_view file) {
  const int kind = file.size() >= 2 ? file[1] - '0' : 0;
  require(kind >= 1 && kind <= 7, "the format is not known");
  Tokens tokens(file.substr(2));
  const bool is_plain = kind <= 3;
  const bool is_bitmap = kind == 1 || kind == 4;
  const auto [width, height, depth, largest] =
      kind == 7 ? read_named_header(tokens)
                : Header{tokens.number(), tokens.number(), kind % 3 == 0 ? 3 : 1, is_bitmap ? 1 : tokens.number()};
  require(largest >= 1 && largest <= 65535 && depth >= 1 && depth <= 4, "PNM: the header is malformed");
  const int64_t row_bytes = kind == 4 ? ceil_divide(width, 8) : width * depth * (largest > 255 ? 2 : 1);
  require(!is_plain || 1.0 * height * width * depth <= tokens.remaining(), "PNM: the file ends early");
  const auto* raw =
      reinterpret_cast<const uint8_t*>(is_plain ? nullptr : tokens.raster(1.0 * height * row_bytes).data());
  const auto sample = [&](int64_t y, int64_t i) -> int64_t {
    if (is_plain) return is_bitmap ? tokens.number(1) : tokens.number();
    const uint8_t* row = raw + y * row_bytes;
    return is_bitmap ? row[i / 8] >> (7 - i % 8) & 1 : largest > 255 ? row[2 * i] << 8 | row[2 * i + 1] : row[i];
  };

  const int64_t channels = depth >= 3 ? 3 : 1;
  Picture picture(height, width, channels);
  picture.dropped_alpha = depth > channels;
  picture.rescaled = largest != 255;
  uint8_t* out = picture.row(0);
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t x = 0; x < width; ++x) {
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t value = sample(y, x * depth + c);
        require(value <= largest, "PNM: the sample ", value, " exceeds the largest value, ", largest);
        // In a bitmap, 1 is black.
        *out++ = largest == 255 ? value : to_byte(is_bitmap ? 1 - value : value, largest);
      }
    }
  }
  return picture;
}

}  // namespace assay
