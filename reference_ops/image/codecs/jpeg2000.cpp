#include <openjpeg.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "reference_ops/base/memory.h"
#include "reference_ops/image/codecs/codecs.h"
#include "reference_ops/image/codecs/memory_file.h"

namespace assay {
namespace {

using Stream = std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)>;

Stream open(MemoryFile& file) {
  Stream stream(opj_stream_default_create(OPJ_TRUE), opj_stream_destroy);
  require(stream != nullptr, "JPEG 2000: the decoder cannot start");
  opj_stream_set_user_data(stream.get(), &file, nullptr);
  opj_stream_set_user_data_length(stream.get(), file.bytes.size());
  opj_stream_set_read_function(stream.get(), [](void* to, OPJ_SIZE_T count, void* handle) {
    const OPJ_SIZE_T copied = MemoryFile::of(handle).read(to, count);
    return copied > 0 ? copied : static_cast<OPJ_SIZE_T>(-1);
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T count, void* handle) {
    MemoryFile::of(handle).position += count;
    return count;
  });
  opj_stream_set_seek_function(stream.get(), [](OPJ_OFF_T position, void* handle) -> OPJ_BOOL {
    MemoryFile::of(handle).position = position;
    return OPJ_TRUE;
  });
  return stream;
}

// Whether the wavelet is the integer one.
bool is_reversible(opj_codec_t* codec) {
  opj_codestream_info_v2_t* stream = opj_get_cstr_info(codec);
  const opj_tccp_info_t* coding = stream != nullptr ? stream->m_default_tile_info.tccp_info : nullptr;
  const bool reversible = coding != nullptr && coding->qmfbid == 1;
  opj_destroy_cstr_info(&stream);
  return reversible;
}

constexpr std::string_view kStart = "\xFF\x4F\xFF\x51";

int64_t big_endian(std::string_view bytes) {
  int64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// OpenJPEG leaves a tile that the file lacks black, and reports nothing. So the tile-parts' headers are counted.
bool has_every_tile(opj_codec_t* codec, std::string_view bytes) {
  constexpr size_t kShortestPart = 14;
  std::set<int64_t> present;
  size_t at = std::min(bytes.find(kStart, bytes.starts_with(kStart) ? 0 : bytes.find("jp2c")), bytes.size()) + 2;
  while (at + kShortestPart <= bytes.size()) {
    const bool is_part = bytes.substr(at, 2) == "\xFF\x90";
    if (is_part) present.insert(big_endian(bytes.substr(at + 4, 2)));
    const int64_t length = is_part ? big_endian(bytes.substr(at + 6, 4)) : 2 + big_endian(bytes.substr(at + 2, 2));
    // A part of length 0 runs to the end.
    if (length == 0 || (!is_part && !present.empty())) break;
    at += length;
  }
  opj_codestream_info_v2_t* stream = opj_get_cstr_info(codec);
  const bool complete = stream != nullptr && present.size() >= size_t{stream->tw} * stream->th;
  opj_destroy_cstr_info(&stream);
  return complete;
}

// Reading the header already takes memory for each component of each tile, which the SIZ segment counts.
void check_tile_memory(std::string_view bytes) {
  constexpr int64_t kBytesPerTile = 9000, kBytesPerComponent = 1100, kMostTiles = 65535;
  for (size_t at = bytes.find(kStart); at != bytes.npos && at + 42 <= bytes.size(); at = bytes.find(kStart, at + 1)) {
    const auto number = [&](size_t offset, size_t length) { return big_endian(bytes.substr(at + offset, length)); };
    const auto tiles = [&](size_t axis) {
      const int64_t extent = number(8 + axis, 4) - number(32 + axis, 4);
      return std::clamp<int64_t>(ceil_divide(extent, std::max<int64_t>(number(24 + axis, 4), 1)), 0, kMostTiles);
    };
    if (number(4, 2) != 38 + 3 * number(40, 2)) continue;
    check_memory(std::min(tiles(0) * tiles(4), kMostTiles), kBytesPerTile + kBytesPerComponent * number(40, 2));
  }
}

// A component may be subsampled, and signed.
uint8_t sample_at(const opj_image_comp_t& component, uint32_t y, uint32_t x) {
  const int64_t row = std::min(y / component.dy, component.h - 1);
  const int64_t column = std::min(x / component.dx, component.w - 1);
  const int64_t range = int64_t{1} << component.prec;
  const int64_t sample = component.data[row * component.w + column] + (component.sgnd != 0 ? range / 2 : 0);
  return to_byte(std::clamp<int64_t>(sample, 0, range - 1), range - 1);
}

// ITU-R BT.601, over the full range.
void ycc_to_rgb(uint8_t* pixel) {
  const double luma = pixel[0];
  const double blue = pixel[1] - 128.0;
  const double red = pixel[2] - 128.0;
  for (const double value : {luma + 1.402 * red, luma - 0.344136 * blue - 0.714136 * red, luma + 1.772 * blue}) {
    *pixel++ = static_cast<uint8_t>(std::clamp(std::nearbyint(value), 0.0, 255.0));
  }
}

Picture to_picture(const opj_image_t& image) {
  const std::span components(image.comps, image.numcomps);
  const uint32_t channels = components.size() >= 3 ? 3 : 1;
  const bool is_cmyk = image.color_space == OPJ_CLRSPC_CMYK && components.size() >= 4;
  const bool is_ycc = (image.color_space == OPJ_CLRSPC_SYCC || image.color_space == OPJ_CLRSPC_EYCC) && channels == 3;
  Picture picture(image.y1 - image.y0, image.x1 - image.x0, channels);
  picture.dropped_alpha = components.size() > channels + (is_cmyk ? 1 : 0);
  picture.converted = is_cmyk || is_ycc;
  for (const opj_image_comp_t& component : components) {
    require(
        component.data != nullptr && component.w > 0 && component.h > 0 && component.prec > 0 && component.prec <= 32,
        "JPEG 2000: a component is missing");
    picture.rescaled |= component.prec != 8 || component.sgnd != 0;
    picture.converted |= component.dx != 1 || component.dy != 1;
  }
  uint8_t* pixel = picture.row(0);
  for (uint32_t y = 0; y < image.y1 - image.y0; ++y) {
    for (uint32_t x = 0; x < image.x1 - image.x0; ++x, pixel += channels) {
      for (uint32_t c = 0; c < channels; ++c) {
        pixel[c] = sample_at(components[c], y, x);
        if (is_cmyk) pixel[c] = to_byte((255 - pixel[c]) * (255 - sample_at(components[3], y, x)), 255 * 255);
      }
      if (is_ycc) ycc_to_rgb(pixel);
    }
  }
  return picture;
}

}  // namespace

Picture decode_jpeg2000(std::string_view bytes) {
  check_tile_memory(bytes);
  MemoryFile file{bytes};
  const Stream stream = open(file);
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(bytes.starts_with('\xFF') ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  const auto check = [&](OPJ_BOOL succeeded) { require(succeeded != 0, "JPEG 2000: ", file.error); };
  check(opj_set_error_handler(
      codec.get(), [](const char* message, void* handle) { MemoryFile::of(handle).report(message); }, &file));
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  check(opj_setup_decoder(codec.get(), &parameters));

  opj_image_t* header = nullptr;
  const OPJ_BOOL has_header = opj_read_header(stream.get(), codec.get(), &header);
  const std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> image(header, opj_image_destroy);
  check(has_header);
  Picture::check_size(image->y1 - image->y0, image->x1 - image->x0);
  check_memory(int64_t{image->y1 - image->y0} * (image->x1 - image->x0), 2 * sizeof(int32_t) * image->numcomps);
  require(has_every_tile(codec.get(), bytes), "JPEG 2000: a tile is missing");
  const bool is_exact = is_reversible(codec.get());
  check(opj_decode(codec.get(), stream.get(), image.get()));
  check(opj_end_decompress(codec.get(), stream.get()));
  Picture picture = to_picture(*image);
  picture.leeway = is_exact ? 0 : kJpegLeeway;
  return picture;
}

}  // namespace assay
