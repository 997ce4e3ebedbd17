#include <turbojpeg.h>

#include <algorithm>

#include "reference_ops/base/memory.h"
#include "reference_ops/image/codecs/codecs.h"

namespace assay {
namespace {

// Each scan of a progressive file costs a pass over the image; real ones have about ten.
constexpr int kMostScans = 500;

template <class Sample>
void fill(Picture& picture, const Sample* samples, int precision, bool is_cmyk) {
  const uint64_t largest = (uint64_t{1} << precision) - 1;
  uint8_t* out = picture.row(0);
  for (int64_t i = 0; i < picture.pixels.size(); ++i) {
    // Files store their inks inverted.
    out[i] = is_cmyk ? to_byte(uint64_t{1} * samples[i / 3 * 4 + i % 3] * samples[i / 3 * 4 + 3], largest * largest)
                     : to_byte(samples[i], largest);
  }
}

}  // namespace

Picture decode_jpeg(std::string_view file) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> decoder(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status != 0) invalid("JPEG: ", tj3GetErrorStr(decoder.get()));
  };
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  check(tj3Set(decoder.get(), TJPARAM_STOPONWARNING, 1));
  check(tj3Set(decoder.get(), TJPARAM_SCANLIMIT, kMostScans));
  check(tj3DecompressHeader(decoder.get(), bytes, file.size()));
  const int space = tj3Get(decoder.get(), TJPARAM_COLORSPACE);
  const int precision = tj3Get(decoder.get(), TJPARAM_PRECISION);
  const int format = space == TJCS_GRAY ? TJPF_GRAY : space == TJCS_CMYK || space == TJCS_YCCK ? TJPF_CMYK : TJPF_RGB;
  Picture picture(tj3Get(decoder.get(), TJPARAM_JPEGHEIGHT), tj3Get(decoder.get(), TJPARAM_JPEGWIDTH),
                  format == TJPF_GRAY ? 1 : 3);
  // A progressive file is held whole, as coefficients.
  if (tj3Get(decoder.get(), TJPARAM_PROGRESSIVE) != 0)
    check_memory(picture.pixels.dim(0) * picture.pixels.dim(1), 2 * tjPixelSize[format]);
  picture.leeway = tj3Get(decoder.get(), TJPARAM_LOSSLESS) != 0 ? 0 : kJpegLeeway;
  const int sampling = tj3Get(decoder.get(), TJPARAM_SUBSAMP);
  picture.chroma_step = sampling == TJSAMP_UNKNOWN ? 4 : std::max(tjMCUWidth[sampling], tjMCUHeight[sampling]) / 8;
  picture.rescaled = precision != 8;
  picture.converted = format == TJPF_CMYK;
  if (!picture.rescaled && !picture.converted) {
    check(tj3Decompress8(decoder.get(), bytes, file.size(), picture.row(0), 0, format));
    return picture;
  }

  const auto decode_through =
      [&]<class Sample>(int (*decompress)(tjhandle, const unsigned char*, size_t, Sample*, int, int)) {
        Tensor buffer(ElementType::kUint16, {picture.pixels.dim(0), picture.pixels.dim(1), tjPixelSize[format]});
        auto* samples = reinterpret_cast<Sample*>(buffer.mutable_bytes());
        check(decompress(decoder.get(), bytes, file.size(), samples, 0, format));
        fill(picture, samples, precision, format == TJPF_CMYK);
      };
  precision <= 8    ? decode_through(tj3Decompress8)
  : precision <= 12 ? decode_through(tj3Decompress12)
                    : decode_through(tj3Decompress16);
  return picture;
}

}  // namespace assay
