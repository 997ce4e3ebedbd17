#pragma once

#include <cmath>
#include <limits>

#include "reference_ops/base/value.h"

// Type conversion: the only code that knows how each element type is encoded.
//
// Floating results are rounded once, to nearest with ties to even, and every NaN becomes the positive quiet one.
// An integer too wide for its type wraps. A real becomes an integer by truncation, then wraps; NaN becomes 0.
// Anything but zero is true.
namespace assay {

template <class T>
T with_one_nan(T value) {
  return std::isnan(value) ? std::numeric_limits<T>::quiet_NaN() : value;
}

template <Arithmetic T>
void decode(ElementType storage, const std::byte* from, int64_t count, T* to);
template <Arithmetic T>
void encode(const T* from, int64_t count, ElementType storage, std::byte* to);

// Elements [offset, offset + size) of a tensor.
template <Arithmetic T>
void read(const Tensor& tensor, int64_t offset, std::span<T> to) {
  decode(tensor.storage(), tensor.bytes(offset), std::ssize(to), to.data());
}
template <class T>
void write(std::span<T> from, Tensor& tensor, int64_t offset) {
  encode<std::remove_const_t<T>>(from.data(), std::ssize(from), tensor.storage(), tensor.mutable_bytes(offset));
}

template <Arithmetic T>
T element(const Tensor& tensor, int64_t flat = 0) {
  require(flat >= 0 && flat < tensor.size(), "a tensor of shape ", tensor.shape(), " has no element ", flat);
  T value{};
  read(tensor, flat, std::span(&value, 1));
  return value;
}

// The same declared type in another storage; the same buffer if it is stored so already.
Tensor stored_as(const Tensor& tensor, ElementType storage);
// Stored as declared.
inline Tensor rounded(const Tensor& tensor) { return stored_as(tensor, tensor.type()); }
Value rounded(const Value& value);
// Declared and stored as `type`.
inline Tensor converted(const Tensor& tensor, ElementType type) { return stored_as(tensor, type).declared_as(type); }

template <Arithmetic T>
Array<const T> widen(const Tensor& tensor) {
  return Array<const T>(stored_as(tensor, kStorageOf<T>));
}

// The nearest value that `type` holds.
double round_to(ElementType type, double value);
void round_to(ElementType type, std::span<double> values);

// The elements of an integer tensor; an error for any other type.
Ints to_integers(const Tensor& tensor);

// A tensor of `type` that holds `values`.
template <Arithmetic T>
Tensor make_tensor(ElementType type, Shape shape, const std::vector<T>& values) {
  Tensor tensor(type, std::move(shape));
  require(tensor.size() == std::ssize(values), values.size(), " values do not fill shape ", tensor.shape());
  write(std::span(values), tensor, 0);
  return tensor;
}
template <Arithmetic T>
Tensor make_scalar(ElementType type, T value) {
  Tensor tensor(type, Shape{});
  write(std::span(&value, 1), tensor, 0);
  return tensor;
}
inline Tensor make_vector(const Ints& values) { return make_tensor(ElementType::kInt64, {std::ssize(values)}, values); }

}  // namespace assay
