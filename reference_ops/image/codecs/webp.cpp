#include <webp/demux.h>

#include "reference_ops/base/memory.h"
#include "reference_ops/image/codecs/codecs.h"

namespace assay {

// The animation decoder reads still images too, and gives an animation's first frame.
Picture decode_webp(std::string_view file) {
  const WebPData data{reinterpret_cast<const uint8_t*>(file.data()), file.size()};
  WebPBitstreamFeatures features;
  require(WebPGetFeatures(data.bytes, data.size, &features) == VP8_STATUS_OK, "WebP: the header is damaged");
  Picture picture(features.height, features.width, 3);
  check_memory(int64_t{features.height} * features.width, 12);  // two RGBA canvases and a frame
  picture.dropped_alpha = features.has_alpha != 0;
  // The lossy format leaves the way from YUV to RGB to the decoder.
  constexpr int kLossless = 2;
  if (features.format != kLossless) {
    picture.leeway = kJpegLeeway;
    picture.chroma_step = 2;
  }

  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  WebPAnimInfo canvas;
  uint8_t* rgba = nullptr;
  int timestamp = 0;
  require(decoder != nullptr && WebPAnimDecoderGetInfo(decoder.get(), &canvas) != 0 &&
              canvas.canvas_height == features.height && canvas.canvas_width == features.width &&
              WebPAnimDecoderGetNext(decoder.get(), &rgba, &timestamp) != 0,
          "WebP: the data is damaged");
  uint8_t* out = picture.row(0);
  for (int64_t i = 0; i < picture.pixels.size(); ++i) out[i] = rgba[i / 3 * 4 + i % 3];
  return picture;
}

}  // namespace assay
