#include "reference_ops/quantization/gguf_formats.h"

#include <array>
#include <bit>
#include <cmath>

#include "reference_ops/primitives/convert.h"
#include "reference_ops/quantization/gguf_codebooks.h"

// Each format is a function that gives element `i` of a block. Its numbers are offsets in bytes, and the comment before
// it lists the block's fields.
namespace assay {
namespace {

float from_float16(uint16_t bits) {
  double value = 0;
  decode(ElementType::kFloat16, reinterpret_cast<const std::byte*>(&bits), 1, &value);
  return static_cast<float>(value);
}

struct Block {
  std::span<const uint8_t> bytes;
  float d = 0;  // the float16 scale
  float m = 0;  // the float16 that follows it: in some formats an offset, or the scale of the offsets

  int byte(int offset) const { return bytes[offset]; }
  float signed_byte(int offset) const { return static_cast<int8_t>(bytes[offset]); }
  int word(int offset) const { return byte(offset) | byte(offset + 1) << 8; }
  // `count` bits, at most 9, from bit `first` of the little-endian stream that starts at `offset`.
  int bits(int offset, int first, int count) const {
    const int at = offset + first / 8;
    return (first % 8 + count > 8 ? word(at) : byte(at)) >> first % 8 & ((1 << count) - 1);
  }
  // Code `i` of neighbours that are packed `width` bits each.
  int code(int offset, int width, int i) const { return bits(offset, i * width, width); }
  // Code `i` where each run of `run` bytes holds its first `run` codes in its lowest bits, the next above them, and so
  // on.
  int planar(int offset, int width, int run, int i) const {
    const int plane = i / run, planes = 8 / width;
    return code(offset + plane / planes * run + i % run, width, plane % planes);
  }
};

float real(int value) { return static_cast<float>(value); }

// d, [m], [fifth bits], nibbles
float q4_0(const Block& b, int i) { return b.d * real(b.planar(2, 4, 16, i) - 8); }
float q4_1(const Block& b, int i) { return b.d * real(b.planar(4, 4, 16, i)) + b.m; }
float q5_0(const Block& b, int i) { return b.d * real(b.planar(6, 4, 16, i) + 16 * b.code(2, 1, i) - 16); }
float q5_1(const Block& b, int i) { return b.d * real(b.planar(8, 4, 16, i) + 16 * b.code(4, 1, i)) + b.m; }

// d, [a cached sum], codes; the scale of Q8_K is a float32
float q8_0(const Block& b, int i) { return b.d * b.signed_byte(2 + i); }
float q8_1(const Block& b, int i) { return b.d * b.signed_byte(4 + i); }
float q8_k(const Block& b, int i) {
  return std::bit_cast<float>(static_cast<uint32_t>(b.word(2)) << 16 | b.word(0)) * b.signed_byte(4 + i);
}

// d, codes
float q1_0(const Block& b, int i) { return b.code(2, 1, i) != 0 ? b.d : -b.d; }
float q2_0(const Block& b, int i) { return b.d * real(b.code(2, 2, i) - 1); }

// a scale and an offset for each 16, codes, d, m
float q2_k(const Block& b, int i) {
  return b.d * real(b.code(i / 16, 4, 0)) * real(b.planar(16, 2, 32, i)) - b.m * real(b.code(i / 16, 4, 1));
}

// third bits, codes, the low and the high bits of a scale for each 16, d
float q3_k(const Block& b, int i) {
  const int scale = b.planar(96, 4, 8, i / 16) + 16 * b.planar(104, 2, 4, i / 16) - 32;
  return b.d * real(scale) * real(b.planar(32, 2, 32, i) + 4 * b.planar(0, 1, 32, i) - 4);
}

// d, m, a scale and an offset of six bits for each 32, [fifth bits], nibbles
float with_six_bit_scales(const Block& b, int i, int code) {
  const int group = i / 32;
  const auto six_bits = [&](int which) {
    const int home = 4 + 4 * which + group % 4;
    return real(group < 4 ? b.bits(home, 0, 6) : b.code(8 + group, 4, which) + 16 * b.bits(home, 6, 2));
  };
  return b.d * six_bits(0) * real(code) - b.m * six_bits(1);
}
float q4_k(const Block& b, int i) { return with_six_bit_scales(b, i, b.planar(16, 4, 32, i)); }
float q5_k(const Block& b, int i) {
  return with_six_bit_scales(b, i, b.planar(48, 4, 32, i) + 16 * b.planar(16, 1, 32, i));
}

// nibbles, the two bits above them, a scale for each 16, d
float q6_k(const Block& b, int i) {
  return b.d * b.signed_byte(192 + i / 16) * real(b.planar(0, 4, 64, i) + 16 * b.planar(128, 2, 32, i) - 32);
}

// Base-3 fractions of 256, in runs of 32, 16 and 4 bytes; d
float tq1_0(const Block& b, int i) {
  constexpr std::array kPowers = {1, 3, 9, 27, 81};
  const auto digit = [&](int offset, int run, int j) {
    return b.byte(offset + j % run) * kPowers[j / run] % 256 * 3 / 256;
  };
  return b.d * real((i < 160 ? digit(0, 32, i) : i < 240 ? digit(32, 16, i - 160) : digit(48, 4, i - 240)) - 1);
}
// codes, d
float tq2_0(const Block& b, int i) { return b.d * real(b.planar(0, 2, 32, i) - 1); }

// Twice a float4 value, with no negative zero. The scales are halved to match, so that the largest stays finite.
float doubled_float4(int code) {
  constexpr std::array kMagnitudes = {0, 1, 2, 3, 4, 6, 8, 12};
  return real(code < 8 ? kMagnitudes[code] : -kMagnitudes[code - 8]);
}
// an exponent, nibbles
float mxfp4(const Block& b, int i) { return std::ldexp(1.0F, b.byte(0) - 128) * doubled_float4(b.planar(1, 4, 16, i)); }
// an unsigned float8 scale for each 16, nibbles
float nvfp4(const Block& b, int i) {
  const int exponent = b.bits(i / 16, 3, 4), fraction = b.bits(i / 16, 0, 3);
  const float scale = b.byte(i / 16) == 0x7F ? 0
                      : exponent == 0        ? std::ldexp(real(fraction), -10)
                                             : std::ldexp(real(8 + fraction), exponent - 11);
  return scale * doubled_float4(b.planar(4, 4, 8, i));
}

constexpr std::array<float, 16> kNonlinear = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// d, nibbles
float iq4_nl(const Block& b, int i) { return b.d * kNonlinear[b.planar(2, 4, 16, i)]; }
// d, the high and the low bits of a scale for each 32, nibbles
float iq4_xs(const Block& b, int i) {
  return b.d * real(b.code(4, 4, i / 32) + 16 * b.code(2, 2, i / 32) - 32) * kNonlinear[b.planar(8, 4, 16, i)];
}

// In the formats below, each eight elements (or four, in IQ3) are one entry of a codebook.

float sign(int bit) { return bit != 0 ? -1 : 1; }
// Seven signs are stored, and the eighth makes the number of negative ones even.
float completed_sign(unsigned seven, int i) { return sign(i % 8 < 7 ? seven >> i % 8 & 1 : std::popcount(seven) % 2); }
float half_steps(const Block& b, int scale, float unit) { return b.d * (0.5F + real(scale)) * unit; }
float odd_steps(const Block& b, int scale) { return b.d * real(2 * scale + 1); }

// d; for each 32: four entries, four times seven signs, a scale
float iq2_xxs(const Block& b, int i) {
  const int group = 2 + 8 * (i / 32), entry = i / 8 % 4;
  return half_steps(b, b.bits(group + 4, 28, 4), 0.25F) * kIq2Xxs.at(b.byte(group + entry), i) *
         completed_sign(b.code(group + 4, 7, entry), i);
}
// d, words that hold an entry and seven signs, a scale for each 16
float iq2_xs(const Block& b, int i) {
  const int word = b.word(2 + 2 * (i / 8));
  return half_steps(b, b.code(66, 4, i / 16), 0.25F) * kIq2Xs.at(word % 512, i) * completed_sign(word / 512, i);
}
// d, entries, signs, the entries' high bits, a scale for each 16
float iq2_s(const Block& b, int i) {
  const int entry = b.byte(2 + i / 8) + 256 * b.code(66, 2, i / 8);
  return half_steps(b, b.code(74, 4, i / 16), 0.25F) * kIq2S.at(entry, i) * sign(b.code(34, 1, i));
}
// d, entries; for each 32: four times seven signs, a scale
float iq3_xxs(const Block& b, int i) {
  const int group = 66 + 4 * (i / 32);
  return half_steps(b, b.bits(group, 28, 4), 0.5F) * kIq3Xxs.at(b.byte(2 + i / 4), i) *
         completed_sign(b.code(group, 7, i / 8 % 4), i);
}
// d, entries, their ninth bits, signs, a scale for each 32
float iq3_s(const Block& b, int i) {
  const int entry = b.byte(2 + i / 4) + 256 * b.code(66, 1, i / 4);
  return odd_steps(b, b.code(106, 4, i / 32)) * kIq3S.at(entry, i) * sign(b.code(74, 1, i));
}
// d, entries; for each 32: four entries' high bits, a scale, the sign of a shift
float iq1_s(const Block& b, int i) {
  const int group = 34 + 2 * (i / 32);
  const int entry = b.byte(2 + i / 8) + 256 * b.code(group, 3, i / 8 % 4);
  return odd_steps(b, b.bits(group, 12, 3)) * (kIq1.at(entry, i) + 0.125F * sign(b.bits(group, 15, 1)));
}
// entries, a nibble for each with its high bits and the sign of a shift; for each 64: four scales, a nibble of d
float iq1_m(const Block& b, int i) {
  int d = 0;
  for (int j = 0; j < 4; ++j) d |= b.bits(48 + 2 * j, 12, 4) << 4 * j;
  const int nibble = b.code(32, 4, i / 8);
  return odd_steps({b.bytes, from_float16(d)}, b.code(48 + 2 * (i / 64), 3, i / 16 % 4)) *
         (kIq1.at(b.byte(i / 8) + 256 * (nibble % 8), i) + 0.125F * sign(nibble / 8));
}

// `kScale` is the offset of d, in the formats that have it.
template <float (*kElement)(const Block&, int), int kScale = 0>
void decode_block(std::span<const uint8_t> bytes, std::span<double> values) {
  Block block{bytes};
  block.d = from_float16(block.word(kScale));
  if (kScale + 4 <= bytes.size()) block.m = from_float16(block.word(kScale + 2));
  for (int i = 0; i < std::ssize(values); ++i) values[i] = kElement(block, i);
}

constexpr GgufFormat kFormats[] = {
    {"gguf:q4_0", 32, 18, decode_block<q4_0>},        {"gguf:q4_1", 32, 20, decode_block<q4_1>},
    {"gguf:q5_0", 32, 22, decode_block<q5_0>},        {"gguf:q5_1", 32, 24, decode_block<q5_1>},
    {"gguf:q8_0", 32, 34, decode_block<q8_0>},        {"gguf:q8_1", 32, 36, decode_block<q8_1>},
    {"gguf:q2_k", 256, 84, decode_block<q2_k, 80>},   {"gguf:q3_k", 256, 110, decode_block<q3_k, 108>},
    {"gguf:q4_k", 256, 144, decode_block<q4_k>},      {"gguf:q5_k", 256, 176, decode_block<q5_k>},
    {"gguf:q6_k", 256, 210, decode_block<q6_k, 208>}, {"gguf:q8_k", 256, 292, decode_block<q8_k>},
    {"gguf:iq2_xxs", 256, 66, decode_block<iq2_xxs>}, {"gguf:iq2_xs", 256, 74, decode_block<iq2_xs>},
    {"gguf:iq3_xxs", 256, 98, decode_block<iq3_xxs>}, {"gguf:iq1_s", 256, 50, decode_block<iq1_s>},
    {"gguf:iq4_nl", 32, 18, decode_block<iq4_nl>},    {"gguf:iq3_s", 256, 110, decode_block<iq3_s>},
    {"gguf:iq2_s", 256, 82, decode_block<iq2_s>},     {"gguf:iq4_xs", 256, 136, decode_block<iq4_xs>},
    {"gguf:iq1_m", 256, 56, decode_block<iq1_m>},     {"gguf:tq1_0", 256, 54, decode_block<tq1_0, 52>},
    {"gguf:tq2_0", 256, 66, decode_block<tq2_0, 64>}, {"gguf:mxfp4", 32, 17, decode_block<mxfp4>},
    {"gguf:nvfp4", 64, 36, decode_block<nvfp4>},      {"gguf:q1_0", 128, 18, decode_block<q1_0>},
    {"gguf:q2_0", 64, 18, decode_block<q2_0>},
};

}  // namespace

std::span<const GgufFormat> gguf_formats() { return kFormats; }

}  // namespace assay
