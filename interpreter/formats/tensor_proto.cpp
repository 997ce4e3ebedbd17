#include "interpreter/formats/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "interpreter/common/status.h"
#include "interpreter/formats/external_data.h"
#include "reference_ops/primitives/convert.h"
#include "reference_ops/primitives/copying/copy.h"
#include "reference_ops/primitives/matrices/packed_weights.h"

namespace assay {
namespace {

static_assert(std::endian::native == std::endian::little, "raw data is read in place");

int64_t packed_size(ElementType type, int64_t count) {
  return ceil_divide(checked_multiply(count, info(type).bits), 8);
}

// Narrow elements form one stream of bits, lowest first. One of 6 bits may run on into the next byte.
void pack(uint8_t code, int64_t position, int bits, std::string& bytes) {
  const unsigned window = code << (position % 8);
  bytes[position / 8] |= static_cast<char>(window);
  if (position % 8 + bits > 8) bytes[position / 8 + 1] |= static_cast<char>(window >> 8);
}

Tensor from_bytes(ElementType type, const Shape& shape, std::string_view bytes,
                  const std::shared_ptr<const void>& owner) {
  const int64_t count = element_count(shape);
  require(std::ssize(bytes) == packed_size(type, count), "it holds ", bytes.size(), " bytes, but ", type, shape,
          " needs ", packed_size(type, count));
  const int bits = info(type).bits;
  const bool aligned = reinterpret_cast<uintptr_t>(bytes.data()) % std::min(info(type).bytes, 8) == 0;
  if (owner && aligned && bits >= 8 && type != ElementType::kBool) return {type, shape, bytes.data(), owner};

  Tensor tensor(type, shape);
  auto* out = reinterpret_cast<uint8_t*>(tensor.mutable_bytes());
  if (type == ElementType::kBool) {
    for (int64_t i = 0; i < count; ++i) out[i] = bytes[i] != 0;
  } else if (bits < 8) {
    for (int64_t i = 0; i < count; ++i) out[i] = packed_code(reinterpret_cast<const std::byte*>(bytes.data()), i, bits);
  } else if (count > 0) {
    std::memcpy(out, bytes.data(), bytes.size());
  }
  return tensor;
}

// A typed field holds the same bytes as raw data would, `width` of them in each entry.
template <class Field>
Tensor from_field(ElementType type, const Shape& shape, const Field& field, size_t width) {
  const int64_t needed = packed_size(type, element_count(shape)) / width;
  require(field.size() == needed, "it holds ", field.size(), " values, but ", type, shape, " needs ", needed);
  if constexpr (std::is_integral_v<typename Field::value_type>) {
    // Writers differ on whether the bits of a narrow value are extended with its sign.
    for (int i = 0; width < sizeof(field[0]) && i < field.size(); ++i) {
      const int64_t codes = int64_t{1} << (8 * width);
      require(std::cmp_less(field[i], codes) && static_cast<int64_t>(field[i]) >= -codes / 2, "value ", i, " is ",
              field[i], ", which does not fit ", type);
    }
  }
  const auto bytes = std::make_shared<std::string>(field.size() * width, '\0');
  for (int i = 0; i < field.size(); ++i) std::memcpy(bytes->data() + i * width, &field[i], width);
  return from_bytes(type, shape, *bytes, bytes);
}

// Unlike the other narrow types, those of 6 bits are not packed in a typed field.
Tensor from_six_bit_codes(ElementType type, const Shape& shape, const google::protobuf::RepeatedField<int32_t>& codes) {
  require(codes.size() == element_count(shape), "it holds ", codes.size(), " values, but ", type, shape, " needs ",
          element_count(shape));
  Tensor tensor(type, shape);
  for (int i = 0; i < codes.size(); ++i) {
    require(codes[i] >= 0 && codes[i] < 64, "value ", i, " is ", codes[i], ", which does not fit in 6 bits");
    tensor.mutable_bytes()[i] = static_cast<std::byte>(codes[i]);
  }
  return tensor;
}

Tensor read_dense(const onnx::TensorProto& proto, const ProtoSource& source) {
  const ElementType type = element_type_from_number(proto.data_type());
  const Shape shape(proto.dims().begin(), proto.dims().end());
  const int64_t count = element_count(shape);
  if (proto.has_segment()) unsupported("tensors stored in segments are not supported");
  if (type == ElementType::kString) {
    require(proto.string_data_size() == count, "it holds ", proto.string_data_size(), " strings, but shape ", shape,
            " needs ", count);
    Tensor tensor(type, shape);
    std::ranges::copy(proto.string_data(), tensor.mutable_strings().begin());
    return tensor;
  }
  if (proto.data_location() == onnx::TensorProto::EXTERNAL) {
    const MappedBytes mapped = map_external_data(proto, source.folder, packed_size(type, count));
    return from_bytes(type, shape, mapped.bytes, mapped.owner);
  }
  if (!proto.raw_data().empty()) return from_bytes(type, shape, proto.raw_data(), source.owner);
  switch (type) {
    case ElementType::kFloat32:
    case ElementType::kComplex64:
      return from_field(type, shape, proto.float_data(), sizeof(float));
    case ElementType::kFloat64:
    case ElementType::kComplex128:
      return from_field(type, shape, proto.double_data(), sizeof(double));
    case ElementType::kInt64:
      return from_field(type, shape, proto.int64_data(), sizeof(int64_t));
    case ElementType::kUint32:
    case ElementType::kUint64:
      return from_field(type, shape, proto.uint64_data(), info(type).bytes);
    case ElementType::kFloat6E2M3:
    case ElementType::kFloat6E3M2:
      return from_six_bit_codes(type, shape, proto.int32_data());
    default:
      return from_field(type, shape, proto.int32_data(), info(type).bytes);
  }
}

}  // namespace

Tensor tensor_from_proto(const onnx::TensorProto& proto, const ProtoSource& source) {
  try {
    return read_dense(proto, source);
  } catch (...) {
    rethrow_at(proto.name().empty() ? "tensor" : text("tensor '", proto.name(), "'"));
  }
}

Tensor tensor_from_proto(const onnx::SparseTensorProto& proto, const ProtoSource& source) {
  return at_place(text("sparse tensor '", proto.values().name(), "'"), [&] {
    const Tensor values = read_dense(proto.values(), source);
    Tensor dense = Tensor::zeros(values.type(), {proto.dims().begin(), proto.dims().end()});
    if (values.size() == 0) return dense;
    const Tensor indices = read_dense(proto.indices(), source);
    require(is_integer(indices.type()), "its indices are ", indices.type(), ", not integers");
    const Shape axes = indices.rank() == 2 ? dense.shape() : Shape{dense.size()};
    require(indices.rank() > 0 && indices.dim(0) == values.size() && indices.size() == values.size() * std::ssize(axes),
            "indices of shape ", indices.shape(), " do not fit ", values.size(), " values in shape ", dense.shape());
    const Ints coordinates = to_integers(indices);
    Ints offsets(values.size());
    for (size_t i = 0; i < coordinates.size(); ++i) {
      const int64_t size = axes[i % axes.size()];
      require(coordinates[i] >= 0 && coordinates[i] < size, "index ", coordinates[i], " is out of range for ", size);
      offsets[i / axes.size()] = offsets[i / axes.size()] * size + coordinates[i];
    }
    Ints sorted = offsets;
    std::ranges::sort(sorted);
    if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
      invalid("its indices list element ", *twice, " twice");
    scatter_runs(values, offsets, 1, dense);
    return dense;
  });
}

void tensor_to_proto(const Tensor& tensor, onnx::TensorProto& proto) {
  const Tensor stored = rounded(tensor);
  proto.set_data_type(static_cast<int>(stored.type()));
  proto.mutable_dims()->Assign(stored.shape().begin(), stored.shape().end());
  const int bits = info(stored.type()).bits;
  const auto* bytes = reinterpret_cast<const char*>(stored.bytes());
  if (stored.type() == ElementType::kString) {
    for (const std::string& element : stored.strings()) proto.add_string_data(element);
  } else if (bits >= 8) {
    proto.set_raw_data(bytes, stored.byte_size());
  } else {
    std::string packed(packed_size(stored.type(), stored.size()), '\0');
    for (int64_t i = 0; i < stored.size(); ++i) pack(bytes[i], i * bits, bits, packed);
    proto.set_raw_data(std::move(packed));
  }
}

}  // namespace assay
