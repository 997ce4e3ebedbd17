#include "reference_ops/core/registry.h"
#include "reference_ops/image/codecs/codecs.h"
#include "reference_ops/primitives/copying/copy.h"

namespace assay {
namespace {

enum class PixelFormat { kRgb, kBgr, kGrayscale };

// ITU-R BT.601's weights, in the 16-bit fixed point of the official data.
Tensor luma(const Tensor& rgb) {
  Tensor grey(ElementType::kUint8, {rgb.dim(0), rgb.dim(1), 1});
  const auto* in = reinterpret_cast<const uint8_t*>(rgb.bytes());
  auto* out = reinterpret_cast<uint8_t*>(grey.mutable_bytes());
  for (int64_t i = 0; i < grey.size(); ++i, in += 3)
    out[i] = (19595 * in[0] + 38470 * in[1] + 7471 * in[2] + 32768) >> 16;
  return grey;
}

Tensor in_format(const Tensor& pixels, PixelFormat format) {
  if (pixels.dim(2) == 1) return format == PixelFormat::kGrayscale ? pixels : take(pixels, 2, Ints{0, 0, 0});
  return format == PixelFormat::kRgb   ? pixels
         : format == PixelFormat::kBgr ? take(pixels, 2, Ints{2, 1, 0})
                                       : luma(pixels);
}

void image_decoder(Node& node) {
  const Tensor& stream = node.input(0);
  require(stream.type() == ElementType::kUint8 && stream.rank() == 1, "the stream must be a vector of uint8, not ",
          Value(stream));
  const auto format = node.choice<PixelFormat>("pixel_format", {"RGB", "BGR", "Grayscale"});
  try {
    const Picture picture =
        decode_image({reinterpret_cast<const char*>(stream.bytes()), static_cast<size_t>(stream.size())});
    if (picture.dropped_alpha) node.unspecified("transparency is dropped");
    if (picture.rescaled) node.unspecified("samples that do not have 8 bits are scaled to the range 0 to 255");
    if (picture.converted) node.unspecified("the file's colour space or orientation is converted, without a profile");
    node.output(in_format(picture.pixels, format));
  } catch (const Error& error) {
    if (error.category() != Error::Category::kInvalid) throw;
    node.unspecified(text("an image that cannot be decoded has height and width 0 (", error.what(), ")"));
    node.output(Tensor(ElementType::kUint8, {0, 0, format == PixelFormat::kGrayscale ? 1 : 3}));
  }
}

const Family kImageDecoder("image decoding",
                           [](Registry& registry) { registry.add("ImageDecoder", 20, image_decoder); });

}  // namespace
}  // namespace assay
