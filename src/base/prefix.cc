#include "base/prefix.h"

#include <algorithm>
#include <set>

#include "base/fork.h"

namespace sanderling {

/// The prefixes of one storage, which any thread may use.
struct Prefix::Family {
  ForkSafe<std::recursive_mutex> mutex;
  std::multiset<size_t> row_bytes;
};

Prefix::Prefix(Rows rows, std::shared_ptr<Family> family)
    : rows_(std::move(rows)), family_(std::move(family)) {
  family_->row_bytes.insert(rows_.bytes);
}

Prefix::~Prefix() { leave(); }

void Prefix::leave() {
  const std::scoped_lock lock(family_->mutex);
  if (!std::exchange(rows_.storage, nullptr)) return;
  family_->row_bytes.erase(family_->row_bytes.find(rows_.bytes));
}

std::shared_ptr<Buffer> Prefix::join(Rows rows, std::shared_ptr<Family> family) {
  auto buffer = std::make_shared<Buffer>();
  buffer->size = rows.count * rows.bytes;
  buffer->memory = rows.storage->memory;
  buffer->prefix.reset(new Prefix(std::move(rows), std::move(family)));
  return buffer;
}

std::shared_ptr<Buffer> Prefix::start(Rows rows) {
  return join(std::move(rows), std::make_shared<Family>());
}

Prefix::Rows Prefix::rows() const {
  const std::scoped_lock lock(family_->mutex);
  return rows_;
}

std::shared_ptr<Buffer> Prefix::extended(size_t bytes) const {
  const std::scoped_lock lock(family_->mutex);
  if (!rows_.storage || bytes > rows_.pitch || *family_->row_bytes.rbegin() > rows_.bytes) {
    return nullptr;
  }
  return join({rows_.storage, rows_.count, bytes, rows_.pitch}, family_);
}

std::shared_ptr<Buffer> Prefix::dense(Queue* queue) {
  const std::scoped_lock lock(family_->mutex);
  if (dense_) return dense_;
  const auto& [storage, count, bytes, pitch] = rows_;
  if (storage->memory) {
    if (!queue) fail(ErrorCode::Internal, "a cache on a device was read without a queue");
    std::shared_ptr<Buffer> copy = queue->allocate(count * bytes);
    queue->copy_rows(*storage, *copy, count, bytes, pitch);
    return copy;
  }
  dense_ = allocate_host(count * bytes);
  for (size_t row = 0; row < count; ++row) {
    std::copy_n(storage->host + row * pitch, bytes, dense_->host + row * bytes);
  }
  leave();
  return dense_;
}

Tensor dense(const Tensor& tensor, Queue* queue) {
  const std::shared_ptr<Prefix>& prefix = TensorAccess::buffer(tensor)->prefix;
  return prefix ? TensorAccess::make(tensor.dtype(), tensor.shape(), prefix->dense(queue)) : tensor;
}

}  // namespace sanderling
