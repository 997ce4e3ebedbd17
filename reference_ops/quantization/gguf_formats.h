#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// The block formats of DequantizePacked, as ONNX's "DequantizePacked decoding specification" defines them.
namespace assay {

struct GgufFormat {
  std::string_view name;
  int elements;  // in a block
  int bytes;
  // The values are those of float32 arithmetic, which the specification prescribes step by step.
  void (*decode)(std::span<const uint8_t> block, std::span<double> values);
};

std::span<const GgufFormat> gguf_formats();

}  // namespace assay
