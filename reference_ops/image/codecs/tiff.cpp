#include <tiffio.h>

#include <cstdio>

#include "reference_ops/base/memory.h"
#include "reference_ops/image/codecs/codecs.h"
#include "reference_ops/image/codecs/memory_file.h"

namespace assay {
namespace {

using Tiff = std::unique_ptr<TIFF, decltype(&TIFFClose)>;

int keep_error(TIFF*, void* file, const char*, const char* format, va_list arguments) {
  char message[256];
  std::vsnprintf(message, sizeof(message), format, arguments);
  MemoryFile::of(file).report(message);
  return 1;
}

// libjpeg only warns of damaged data, and fills the rest with grey.
int keep_damage(TIFF* tiff, void* file, const char* module, const char* format, va_list arguments) {
  const bool from_jpeg = module != nullptr && std::string_view(module) == "JPEGLib";
  return from_jpeg ? keep_error(tiff, file, module, format, arguments) : 1;
}

toff_t seek(thandle_t handle, toff_t offset, int whence) {
  MemoryFile& file = MemoryFile::of(handle);
  return file.position = offset + (whence == SEEK_CUR ? file.position : whence == SEEK_END ? file.bytes.size() : 0);
}

Tiff open_tiff(MemoryFile& file) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &file);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_damage, &file);
  TIFFOpenOptionsSetMaxCumulatedMemAlloc(options.get(), memory_limit() / 2);
  const auto read = [](thandle_t handle, void* to, tmsize_t count) -> tmsize_t {
    return MemoryFile::of(handle).read(to, count);
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t { return MemoryFile::of(handle).bytes.size(); };
  return {TIFFClientOpenExt("image", "rm", &file, read, write, seek, close, size, nullptr, nullptr, options.get()),
          TIFFClose};
}

template <class T>
T field(const Tiff& tiff, uint32_t tag) {
  T value = 0;
  TIFFGetFieldDefaulted(tiff.get(), tag, &value);
  return value;
}

// Declares extra samples to be alpha that is multiplied in already, so that libtiff leaves the colours as they are.
bool disarm_alpha(const Tiff& tiff) {
  uint16_t count = 0;
  const uint16_t* declared = nullptr;
  if (TIFFGetField(tiff.get(), TIFFTAG_EXTRASAMPLES, &count, &declared) == 0 || count == 0) return false;
  const std::vector<uint16_t> kinds(count, EXTRASAMPLE_ASSOCALPHA);
  TIFFSetField(tiff.get(), TIFFTAG_EXTRASAMPLES, count, kinds.data());
  return true;
}

}  // namespace

Picture decode_tiff(std::string_view bytes) {
  MemoryFile file{bytes};
  const Tiff tiff = open_tiff(file);
  require(tiff != nullptr, "TIFF: ", file.error);
  const auto height = field<uint32_t>(tiff, TIFFTAG_IMAGELENGTH);
  const auto width = field<uint32_t>(tiff, TIFFTAG_IMAGEWIDTH);
  const auto colours = field<uint16_t>(tiff, TIFFTAG_PHOTOMETRIC);
  Picture picture(height, width, 3);
  picture.dropped_alpha = disarm_alpha(tiff);
  picture.leeway = field<uint16_t>(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG ? kJpegLeeway : 0;
  picture.rescaled = field<uint16_t>(tiff, TIFFTAG_BITSPERSAMPLE) != 8;
  picture.converted =
      colours > PHOTOMETRIC_PALETTE || field<uint16_t>(tiff, TIFFTAG_ORIENTATION) != ORIENTATION_TOPLEFT;

  Tensor raster = Tensor::zeros(ElementType::kUint32, {height, width});
  auto* packed = reinterpret_cast<uint32_t*>(raster.mutable_bytes());
  file.error.clear();  // of tags that libtiff could do without
  const int decoded = TIFFReadRGBAImageOriented(tiff.get(), width, height, packed, ORIENTATION_TOPLEFT, 1);
  require(decoded != 0 && file.error.empty(), "TIFF: ", file.error);
  uint8_t* out = picture.row(0);
  for (int64_t i = 0; i < raster.size(); ++i) {
    *out++ = TIFFGetR(packed[i]);
    *out++ = TIFFGetG(packed[i]);
    *out++ = TIFFGetB(packed[i]);
  }
  return picture;
}

}  // namespace assay
