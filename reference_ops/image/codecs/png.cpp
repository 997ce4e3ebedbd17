#include <png.h>

#include "reference_ops/image/codecs/codecs.h"

namespace assay {
namespace {

// libpng's simplified interface would apply the file's gamma, so this uses the full one.
class PngReader {
 public:
  explicit PngReader(std::string_view file) : rest_(file) {
    require(header != nullptr, "PNG: the decoder cannot start");
    png_set_read_fn(png, &rest_, [](png_structp reader, png_bytep to, size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reader));
      if (count > rest.size()) png_error(reader, "the file ends early");
      rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
    });
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &header, nullptr); }

  // libpng reports an error by jumping out of `calls`, which must therefore hold nothing with a destructor.
  template <class F>
  void run(const F& calls) {
    if (setjmp(png_jmpbuf(png)) != 0) invalid("PNG: ", error_);
    calls();
  }

  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {});
  png_infop header = png_create_info_struct(png);

 private:
  static void fail(png_structp reader, png_const_charp message) {
    static_cast<PngReader*>(png_get_error_ptr(reader))->error_ = message;
    png_longjmp(reader, 1);
  }

  std::string_view rest_;
  std::string error_;
};

}  // namespace

Picture decode_png(std::string_view file) {
  PngReader reader(file);
  png_structp png = reader.png;
  png_infop header = reader.header;
  reader.run([&] { png_read_info(png, header); });
  const int colours = png_get_color_type(png, header);
  const int64_t height = png_get_image_height(png, header);
  Picture picture(height, png_get_image_width(png, header), (colours & PNG_COLOR_MASK_COLOR) != 0 ? 3 : 1);
  picture.dropped_alpha = (colours & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png, header, PNG_INFO_tRNS) != 0;
  picture.rescaled = colours != PNG_COLOR_TYPE_PALETTE && png_get_bit_depth(png, header) != 8;
  reader.run([&] {
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_strip_alpha(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, header);
    if (png_get_rowbytes(png, header) != picture.row_bytes) png_error(png, "rows have an unexpected length");
    for (int64_t i = 0; i < passes * height; ++i) png_read_row(png, picture.row(i % height), nullptr);
  });
  return picture;
}

}  // namespace assay
