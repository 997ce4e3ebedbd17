#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "reference_ops/base/element_type.h"
#include "reference_ops/base/shape.h"

namespace assay {

// Dense row-major elements. Copies share the buffer, which only the kernel that allocated it may write.
//
// `type` is what the model declares, and all type logic reads it. `storage` is how the elements lie in memory: it is
// wider while a result waits to be rounded, and between nodes under double precision.
class Tensor {
 public:
  Tensor() = default;
  // Numbers are left uninitialised; strings are empty.
  Tensor(ElementType type, ElementType storage, Shape shape);
  Tensor(ElementType type, Shape shape) : Tensor(type, type, std::move(shape)) {}
  // Borrows memory that `owner` keeps alive.
  Tensor(ElementType type, Shape shape, const void* data, const std::shared_ptr<const void>& owner);

  // All bits clear: zero, false or the empty string.
  static Tensor zeros(ElementType type, ElementType storage, Shape shape);
  static Tensor zeros(ElementType type, Shape shape) { return zeros(type, type, std::move(shape)); }
  // Uninitialised, with the type and storage of another.
  static Tensor like(const Tensor& other, Shape shape) { return {other.type_, other.storage_, std::move(shape)}; }

  ElementType type() const { return type_; }
  ElementType storage() const { return storage_; }
  const Shape& shape() const { return shape_; }
  int64_t rank() const { return std::ssize(shape_); }
  int64_t size() const { return size_; }
  // Counts from the end if negative; an error if there is no such axis.
  int64_t dim(int64_t axis) const { return shape_[normalize_axis(axis, rank())]; }

  // The same buffer under another shape of the same size.
  Tensor reshaped(Shape shape) const;
  // The same buffer and storage under another declared type.
  Tensor declared_as(ElementType type) const;
  // The same buffer from element `offset` on.
  Tensor part(int64_t offset, Shape shape) const;

  const std::byte* bytes(int64_t offset = 0) const { return data_.get() + offset * info(storage_).bytes; }
  std::byte* mutable_bytes(int64_t offset = 0) { return data_.get() + offset * info(storage_).bytes; }
  int64_t byte_size() const { return size_ * info(storage_).bytes; }

  // Whether the buffer is ours and no other tensor shares it, so that writing to it would change nothing else.
  bool is_sole_owner() const { return !borrowed_ && data_.use_count() == 1; }

  std::span<const std::string> strings() const;
  std::span<std::string> mutable_strings();

 private:
  ElementType type_ = ElementType::kUndefined;
  ElementType storage_ = ElementType::kUndefined;
  bool borrowed_ = false;
  Shape shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

// A tensor stored in an arithmetic type, with its elements open to indexing: `Array<const T>` to read (see `widen`),
// `Array<T>` for a result, which the interpreter rounds to the declared type.
template <class T>
class Array : public Tensor {
 public:
  Array() = default;
  // Filled with zeros.
  Array(ElementType type, Shape shape) : Tensor(zeros(type, kStorage, std::move(shape))) {}
  // Scratch space, filled with zeros.
  explicit Array(Shape shape) : Array(kStorage, std::move(shape)) {}
  explicit Array(Tensor tensor) : Tensor(std::move(tensor)) {
    require(storage() == kStorage, "internal fault: ", storage(), " read as ", kStorage);
  }

  T* data() const { return reinterpret_cast<T*>(const_cast<std::byte*>(bytes())); }
  T& operator[](int64_t flat) const { return data()[flat]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size(); }
  std::span<T> span() const { return {data(), static_cast<size_t>(size())}; }
  std::span<T> span(int64_t offset, int64_t count) const { return {data() + offset, static_cast<size_t>(count)}; }

 private:
  static constexpr ElementType kStorage = kStorageOf<std::remove_const_t<T>>;
};

}  // namespace assay
