#include "reference_ops/primitives/convert.h"

#include <array>
#include <cstring>
#include <utility>

#include "reference_ops/primitives/float16_vectors.h"
#include "reference_ops/primitives/instruction_set.h"
#include "reference_ops/primitives/parallel.h"
#include "reference_ops/primitives/small_float.h"

namespace assay {
namespace {

using enum ElementType;

constexpr int64_t kBlock = 512;
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

template <class From, class To, class F>
void transform(const void* from, int64_t count, void* to, F convert) {
  vectorized([=] {
    const From* __restrict source = static_cast<const From*>(from);
    To* __restrict target = static_cast<To*>(to);
    // Local copies: a store of bytes could otherwise alias them.
    const F local = convert;
    const int64_t end = count;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number, whose sign is meant to extend
    for (int64_t i = 0; i < end; ++i) target[i] = static_cast<To>(local(source[i]));
  });
}

constexpr auto kSame = [](auto value) { return value; };

// The low 64 bits of the truncated value; those of the nearest limit where no 64-bit type holds it.
constexpr auto kTruncate = [](double value) -> uint64_t {
  const bool high = value >= 0x1p63;
  const double shifted = high ? value - 0x1p64 : value;
  const double safe = shifted >= -0x1p63 && value < 0x1p64 ? shifted : value < 0 ? -0x1p63 : high ? -1 : 0;
  return static_cast<uint64_t>(static_cast<int64_t>(safe));
};

// Rounds to odd, which makes a second rounding to a narrower type come out as a single one would.
template <class T>
double to_odd_double(T value) {
  const bool negative = std::cmp_less(value, 0);
  const uint64_t magnitude = negative ? 0 - static_cast<uint64_t>(value) : value;
  const uint64_t sticky = (magnitude | ((magnitude & 0x7FF) + 0x7FF)) & ~uint64_t{0x7FF};
  const auto result = static_cast<double>(magnitude >> 53 == 0 ? magnitude : sticky);
  return negative ? -result : result;
}

// An exponent alone: no sign and no zero. A tie goes up.
uint8_t encode_e8m0(double value) {
  if (!(value > 0) || value >= 0x1.8p127) return 0xFF;
  const int64_t exponent = static_cast<int64_t>((std::bit_cast<uint64_t>(value) + (uint64_t{1} << 51)) >> 52) - 1023;
  return std::max<int64_t>(exponent + 127, 0);
}

double decode_e8m0(uint8_t code) {
  return code == 0xFF ? kNan : std::bit_cast<double>(uint64_t{code + 1023U - 127U} << 52);
}

void decode_floating(ElementType storage, const std::byte* from, int64_t count, double* to) {
  if (storage == kFloat32) return transform<float, double>(from, count, to, kSame);
  if (storage == kFloat64) return static_cast<void>(std::memcpy(to, from, count * sizeof(double)));
  if (storage == kFloat8E8M0)
    return transform<uint8_t, double>(from, count, to, [](uint8_t code) { return decode_e8m0(code); });
  const int64_t done = storage == kFloat16 ? decode_float16_vectors(from, count, to) : 0;
  if (done == count) return;
  const auto decode_one = [format = SmallFloat(info(storage))](uint64_t code) { return format.decode(code); };
  if (info(storage).bytes == 2)
    return transform<uint16_t, double>(from + 2 * done, count - done, to + done, decode_one);
  transform<uint8_t, double>(from, count, to, decode_one);
}

void encode_floating(const double* from, int64_t count, ElementType storage, std::byte* to) {
  if (storage == kFloat32)
    return transform<double, float>(from, count, to, [](double x) { return with_one_nan(static_cast<float>(x)); });
  if (storage == kFloat64) return transform<double, double>(from, count, to, [](double x) { return with_one_nan(x); });
  if (storage == kFloat8E8M0)
    return transform<double, uint8_t>(from, count, to, [](double value) { return encode_e8m0(value); });
  const int64_t done = storage == kFloat16 ? encode_float16_vectors(from, count, to) : 0;
  if (done == count) return;
  const auto encode_one = [format = SmallFloat(info(storage))](double value) { return format.encode(value); };
  if (info(storage).bytes == 2)
    return transform<double, uint16_t>(from + done, count - done, to + 2 * done, encode_one);
  transform<double, uint8_t>(from, count, to, encode_one);
}

// `To` is double, or uint64_t for both integer types, which have the same bits.
template <class To>
void decode_integer(ElementType storage, const std::byte* from, int64_t count, void* to) {
  switch (storage) {
    case kInt8:
      return transform<int8_t, To>(from, count, to, kSame);
    case kInt16:
      return transform<int16_t, To>(from, count, to, kSame);
    case kInt32:
      return transform<int32_t, To>(from, count, to, kSame);
    case kInt64:
      return transform<int64_t, To>(from, count, to, kSame);
    case kUint16:
      return transform<uint16_t, To>(from, count, to, kSame);
    case kUint32:
      return transform<uint32_t, To>(from, count, to, kSame);
    case kUint64:
      return transform<uint64_t, To>(from, count, to, kSame);
    case kBool:
    case kUint8:
    case kUint4:
    case kUint2:
      return transform<uint8_t, To>(from, count, to, kSame);
    case kInt4:
    case kInt2:
      return transform<uint8_t, To>(from, count, to,
                                    [sign = 1 << (info(storage).bits - 1)](int code) { return (code ^ sign) - sign; });
    default:
      refuse_arithmetic(storage);
  }
}

template <class From, class ToBits>
void encode_integer(const void* from, int64_t count, ElementType storage, std::byte* to, ToBits to_bits) {
  if (storage == kBool) return transform<From, uint8_t>(from, count, to, [](From value) { return value != 0; });
  if (!is_integer(storage)) refuse_arithmetic(storage);
  const int bits = info(storage).bits;
  if (bits == 64) return transform<From, uint64_t>(from, count, to, to_bits);
  if (bits == 32) return transform<From, uint32_t>(from, count, to, to_bits);
  if (bits == 16) return transform<From, uint16_t>(from, count, to, to_bits);
  transform<From, uint8_t>(from, count, to,
                           [to_bits, mask = (uint64_t{1} << bits) - 1](From value) { return to_bits(value) & mask; });
}

template <class F>
void in_blocks(int64_t begin, int64_t end, const F& body) {
  for (int64_t start = begin; start < end; start += kBlock) body(start, std::min(kBlock, end - start));
}

}  // namespace

template <Arithmetic T>
void decode(ElementType storage, const std::byte* from, int64_t count, T* to) {
  if (count == 0) return;
  if constexpr (std::is_same_v<T, double>) {
    is_floating(storage) ? decode_floating(storage, from, count, to) : decode_integer<double>(storage, from, count, to);
  } else if (!is_floating(storage)) {
    decode_integer<uint64_t>(storage, from, count, to);
  } else {
    std::array<double, kBlock> reals;
    in_blocks(0, count, [&](int64_t start, int64_t size) {
      decode_floating(storage, from + start * info(storage).bytes, size, reals.data());
      transform<double, uint64_t>(reals.data(), size, to + start, kTruncate);
    });
  }
}

template <Arithmetic T>
void encode(const T* from, int64_t count, ElementType storage, std::byte* to) {
  if (count == 0) return;
  if constexpr (std::is_same_v<T, double>) {
    is_floating(storage) ? encode_floating(from, count, storage, to)
                         : encode_integer<double>(from, count, storage, to, kTruncate);
  } else if (!is_floating(storage)) {
    encode_integer<uint64_t>(from, count, storage, to, kSame);
  } else if (storage == kFloat64) {
    transform<T, double>(from, count, to, kSame);
  } else {
    std::array<double, kBlock> reals;
    in_blocks(0, count, [&](int64_t start, int64_t size) {
      transform<T, double>(from + start, size, reals.data(), [](T value) { return to_odd_double(value); });
      encode_floating(reals.data(), size, storage, to + start * info(storage).bytes);
    });
  }
}

template void decode(ElementType, const std::byte*, int64_t, double*);
template void decode(ElementType, const std::byte*, int64_t, int64_t*);
template void decode(ElementType, const std::byte*, int64_t, uint64_t*);
template void encode(const double*, int64_t, ElementType, std::byte*);
template void encode(const int64_t*, int64_t, ElementType, std::byte*);
template void encode(const uint64_t*, int64_t, ElementType, std::byte*);

Tensor stored_as(const Tensor& tensor, ElementType storage) {
  if (tensor.storage() == storage) return tensor;
  Tensor result(tensor.type(), storage, tensor.shape());
  with_arithmetic(tensor.storage(), [&]<class T>() {
    parallel_for(tensor.size(), 1, [&](int64_t begin, int64_t end) {
      if (tensor.storage() == kStorageOf<T>) {
        return encode(reinterpret_cast<const T*>(tensor.bytes(begin)), end - begin, storage,
                      result.mutable_bytes(begin));
      }
      if (storage == kStorageOf<T>) {
        return decode(tensor.storage(), tensor.bytes(begin), end - begin,
                      reinterpret_cast<T*>(result.mutable_bytes(begin)));
      }
      alignas(64) std::array<T, kBlock> wide;
      in_blocks(begin, end, [&](int64_t start, int64_t size) {
        read(tensor, start, std::span(wide.data(), size));
        write(std::span(wide.data(), size), result, start);
      });
    });
  });
  return result;
}

Value rounded(const Value& value) {
  switch (value.kind()) {
    case ValueKind::kTensor:
      return rounded(value.tensor());
    case ValueKind::kSequence: {
      Sequence sequence = value.sequence();
      for (Value& item : sequence.items) item = rounded(item);
      return sequence;
    }
    case ValueKind::kOptional:
      if (!value.optional().content) return value;
      return Optional{std::make_shared<const Value>(rounded(*value.optional().content))};
    case ValueKind::kMap:
      return Map{rounded(value.map().keys), rounded(value.map().values)};
    default:
      return value;
  }
}

void round_to(ElementType type, std::span<double> values) {
  if (type == kFloat64) return;
  alignas(64) std::array<std::byte, kBlock * sizeof(double)> narrow;
  in_blocks(0, std::ssize(values), [&](int64_t start, int64_t size) {
    encode(&values[start], size, type, narrow.data());
    decode(type, narrow.data(), size, &values[start]);
  });
}

double round_to(ElementType type, double value) {
  round_to(type, std::span(&value, 1));
  return value;
}

Ints to_integers(const Tensor& tensor) {
  require(is_integer(tensor.type()), "expected integers, not ", tensor.type());
  Ints values(tensor.size());
  read(tensor, 0, std::span(values));
  return values;
}

}  // namespace assay
