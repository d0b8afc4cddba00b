// webgpu.h's handles with ownership, and its errors as exceptions.
#pragma once

#include <string_view>

#include "providers/webgpu/gpu.h"
#include "providers/webgpu/native/library.h"

namespace sanderling::webgpu {

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const {
    release(handle);
  }
};

template <class Handle, void (*release)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

using OwnedDevice = Owned<WGPUDevice, wgpuDeviceRelease>;
using OwnedCommands = Owned<WGPUCommandBuffer, wgpuCommandBufferRelease>;
using OwnedEncoder = Owned<WGPUCommandEncoder, wgpuCommandEncoderRelease>;

struct NativeBuffer : GpuBuffer {
  NativeBuffer(WGPUDevice device, size_t bytes, WGPUBufferUsage usage);
  ~NativeBuffer() override;

  Owned<WGPUBuffer, wgpuBufferRelease> handle;
  std::shared_ptr<void> charge;  // against a memory limit
};

struct NativePipeline : Pipeline {
  NativePipeline(WGPUDevice device, const std::string& adapter_name, const Shader& shader);

  Owned<WGPUBindGroupLayout, wgpuBindGroupLayoutRelease> layout;
  Owned<WGPUComputePipeline, wgpuComputePipelineRelease> handle;
};

struct NativeBindGroup : BindGroup {
  NativeBindGroup(WGPUDevice device, std::shared_ptr<const Pipeline> pipeline,
                  std::span<const BufferRange> ranges);

  std::shared_ptr<const NativePipeline> pipeline;
  Owned<WGPUBindGroup, wgpuBindGroupRelease> handle;
};

inline WGPUBuffer handle_of(const GpuBuffer& buffer) {
  return static_cast<const NativeBuffer&>(buffer).handle.get();
}

/// What a callback is given. That comes on whichever thread polls, and maybe after its asker is
/// gone.
template <class T>
class Parcel {
 public:
  static void* send(std::shared_ptr<T> contents) {
    auto* parcel = new Parcel;
    parcel->contents_ = std::move(contents);
    parcel->is_sealed_ = true;
    return parcel;
  }
  static std::shared_ptr<T> open(void* sent) {
    const std::unique_ptr<Parcel> parcel(static_cast<Parcel*>(sent));
    return parcel->is_sealed_ ? std::move(parcel->contents_) : nullptr;
  }

 private:
  std::shared_ptr<T> contents_;
  /// Orders the two threads, as the library's own locks do where a sanitizer cannot see them.
  std::atomic<bool> is_sealed_ = false;
};

std::string string_of(WGPUStringView view);
inline WGPUStringView view_of(std::string_view text) { return {text.data(), text.size()}; }

/// The device's callback. wgpu reports an error on the thread that caused it, before the call that
/// failed returns.
void note_error(const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void*, void*);
/// Throws the first error that this thread has caused since the last check.
void check_errors(std::string_view action);

}  // namespace sanderling::webgpu
