#include "reference_ops/base/tensor.h"

#include <cstring>

#include "reference_ops/base/memory.h"

namespace assay {
namespace {

std::shared_ptr<std::byte> allocate_strings(int64_t count) {
  const std::shared_ptr<std::byte> buffer = allocate_buffer(count, sizeof(std::string));
  auto* strings = reinterpret_cast<std::string*>(buffer.get());
  std::uninitialized_default_construct_n(strings, count);
  return {buffer.get(), [buffer, strings, count](std::byte*) { std::destroy_n(strings, count); }};
}

}  // namespace

Tensor::Tensor(ElementType type, ElementType storage, Shape shape)
    : type_(type),
      storage_(storage),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(storage == ElementType::kString ? allocate_strings(size_) : allocate_buffer(size_, info(storage).bytes)) {}

Tensor::Tensor(ElementType type, Shape shape, const void* data, const std::shared_ptr<const void>& owner)
    : type_(type),
      storage_(type),
      borrowed_(true),
      shape_(std::move(shape)),
      size_(element_count(shape_)),
      data_(owner, static_cast<std::byte*>(const_cast<void*>(data))) {}

Tensor Tensor::zeros(ElementType type, ElementType storage, Shape shape) {
  Tensor tensor(type, storage, std::move(shape));
  if (storage != ElementType::kString) std::memset(tensor.mutable_bytes(), 0, tensor.byte_size());
  return tensor;
}

Tensor Tensor::reshaped(Shape shape) const {
  require(element_count(shape) == size_, "cannot reshape ", shape_, " to ", shape);
  return part(0, std::move(shape));
}

Tensor Tensor::declared_as(ElementType type) const {
  Tensor tensor = *this;
  tensor.type_ = type;
  return tensor;
}

Tensor Tensor::part(int64_t offset, Shape shape) const {
  Tensor tensor(storage_, std::move(shape), bytes(offset), data_);
  require(offset >= 0 && tensor.size_ <= size_ - offset, "internal fault: a part lies outside its tensor");
  tensor.type_ = type_;
  tensor.borrowed_ = borrowed_;
  return tensor;
}

std::span<const std::string> Tensor::strings() const {
  require(storage_ == ElementType::kString, "expected strings, not ", type_);
  return {reinterpret_cast<const std::string*>(bytes()), static_cast<size_t>(size_)};
}

std::span<std::string> Tensor::mutable_strings() {
  return {const_cast<std::string*>(strings().data()), static_cast<size_t>(size_)};
}

}  // namespace assay
