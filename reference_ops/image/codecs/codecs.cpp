#include "reference_ops/image/codecs/codecs.h"

namespace assay {
namespace {

using namespace std::string_view_literals;

constexpr double kMostPixels = 0x1p28;

struct Format {
  std::string_view signature;
  Picture (*decode)(std::string_view);
};

constexpr Format kFormats[] = {
    {"BM", decode_bmp},
    {"\xFF\xD8", decode_jpeg},
    {"\0\0\0\x0CjP  "sv, decode_jpeg2000},
    {"\xFF\x4F\xFF\x51", decode_jpeg2000},
    {"\x89PNG", decode_png},
    {"P", decode_pnm},
    {"II", decode_tiff},
    {"MM", decode_tiff},
    {"RIFF", decode_webp},
};

}  // namespace

void Picture::check_size(int64_t height, int64_t width) {
  require(height > 0 && width > 0, "the image has no pixels");
  if (1.0 * height * width > kMostPixels)
    over_limit("an image of ", height, " x ", width, " has more than 2^28 pixels");
}

Picture::Picture(int64_t height, int64_t width, int64_t channels) {
  check_size(height, width);
  pixels = Tensor::zeros(ElementType::kUint8, {height, width, channels});
  row_bytes = width * channels;
}

Picture decode_image(std::string_view file) {
  for (const Format& format : kFormats) {
    if (file.starts_with(format.signature)) return format.decode(file);
  }
  invalid("the format is not known");
}

}  // namespace assay
