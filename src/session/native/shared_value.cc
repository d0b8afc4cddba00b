#include "sanderling/shared_value.h"

#include <map>

#include "base/buffer.h"
#include "base/fork.h"
#include "session/native/device_tensors.h"

namespace sanderling {

struct SharedValue::State {
  /// The values that have given out a handle, by that handle.
  struct Handles {
    ForkSafe<std::mutex> mutex;
    std::map<const void*, std::weak_ptr<State>> values;
  };

  State(AnyValue value, Access access) : value(std::move(value)), access(access) {}
  State(const State&) = delete;
  ~State() {
    if (!has_handle) return;
    const std::lock_guard lock(handles.mutex);
    handles.values.erase(this);
  }

  /// Never destroyed, as a value may outlive any static object.
  static Handles& handles;

  /// No tensor is released under it, as that runs its owner's code.
  ForkSafe<std::mutex> mutex;
  AnyValue value;
  const Access access;
  bool has_handle = false;
};

SharedValue::State::Handles& SharedValue::State::handles = *new Handles;

SharedValue::SharedValue(AnyValue value, Access access)
    : state_(std::make_shared<State>(std::move(value), access)) {}

SharedValue SharedValue::at(DType type, std::vector<int64_t> shape, Device device, void* address) {
  if (device.kind != DeviceKind::WebGpu) {
    return Tensor::view_of(type, std::move(shape), device, address);
  }
  SharedValue found;
  {
    const std::lock_guard lock(State::handles.mutex);
    const auto entry = State::handles.values.find(address);
    found.state_ = entry == State::handles.values.end() ? nullptr : entry->second.lock();
  }
  const size_t bytes = byte_count(type, shape);
  const Tensor whole = found.state_ ? found.tensor() : Tensor();
  const size_t room = whole ? byte_count(whole.dtype(), whole.shape()) : 0;
  // The GPU writes whole words, so no part may end inside one.
  if (!whole || type == DType::String || bytes > room || (bytes < room && bytes % 4 != 0)) {
    fail(ErrorCode::InvalidArgument,
         "a WebGPU pointer must come from a live value that holds a {}{}, by OrtValue.data_ptr() "
         "or SharedValue::address",
         name_of(type), describe(shape));
  }
  if (whole.dtype() == type && whole.shape() == shape) return found;
  const Tensor settled = found.settled();
  return SharedValue(TensorAccess::make(type, std::move(shape), TensorAccess::buffer(settled)),
                     found.state_->access);
}

AnyValue SharedValue::get() const {
  const std::lock_guard lock(state_->mutex);
  return state_->value;
}

bool SharedValue::read_only() const { return state_->access == Access::ReadOnly; }

Tensor SharedValue::tensor() const {
  const std::lock_guard lock(state_->mutex);
  const auto* tensor = std::get_if<Tensor>(&state_->value);
  if (!tensor || !*tensor) fail(ErrorCode::InvalidArgument, "the value does not hold a tensor");
  return *tensor;
}

Tensor SharedValue::settled() const {
  Tensor now = tensor();
  if (!grows_on_device(now)) return now;
  Tensor copy = dense_on_device(now);
  const std::lock_guard lock(state_->mutex);
  auto& held = std::get<Tensor>(state_->value);
  // Unless another thread came first.
  if (grows_on_device(held)) std::swap(held, copy);
  return held;
}

void* SharedValue::address() const {
  const Tensor now = tensor();
  if (now.dtype() == DType::String) fail(ErrorCode::InvalidArgument, "strings have no address");
  if (now.device().kind != DeviceKind::WebGpu) return settled().address().get();
  const std::lock_guard lock(State::handles.mutex);
  State::handles.values[state_.get()] = state_;
  state_->has_handle = true;
  return state_.get();
}

void SharedValue::assign(const Tensor& source) const {
  if (read_only()) fail(ErrorCode::InvalidArgument, "the value is read-only");
  const Tensor now = tensor();
  if (source.dtype() != now.dtype() || source.shape() != now.shape()) {
    fail(ErrorCode::InvalidArgument, "cannot store {}{} in {}{}", name_of(source.dtype()),
         describe(source.shape()), name_of(now.dtype()), describe(now.shape()));
  }
  if (now.dtype() != DType::String) return settled().assign(source);
  // Strings never change, so the two can share them.
  AnyValue strings = source.to({});
  const std::lock_guard lock(state_->mutex);
  std::swap(state_->value, strings);
}

}  // namespace sanderling
