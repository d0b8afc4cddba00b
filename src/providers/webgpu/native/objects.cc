#include "providers/webgpu/native/objects.h"

#include <optional>

namespace sanderling::webgpu {
namespace {

thread_local std::optional<Error> first_error;

WGPUBufferBindingType binding_type(Access access) {
  if (access == Access::Uniform) return WGPUBufferBindingType_Uniform;
  return access == Access::Write ? WGPUBufferBindingType_Storage
                                 : WGPUBufferBindingType_ReadOnlyStorage;
}

}  // namespace

std::string string_of(WGPUStringView view) {
  if (!view.data) return {};
  return view.length == WGPU_STRLEN ? std::string(view.data) : std::string(view.data, view.length);
}

void note_error(const WGPUDevice*, WGPUErrorType type, WGPUStringView message, void*, void*) {
  if (first_error) return;
  const bool full = type == WGPUErrorType_OutOfMemory;
  first_error.emplace(full ? ErrorCode::OutOfMemory : ErrorCode::DeviceFailure, string_of(message));
}

void check_errors(std::string_view action) {
  if (const std::optional<Error> error = std::exchange(first_error, std::nullopt)) {
    fail(error->code(), "WebGPU could not {}: {}", action, error->what());
  }
}

NativeBuffer::NativeBuffer(WGPUDevice device, size_t bytes, WGPUBufferUsage usage) {
  size = bytes;
  const WGPUBufferDescriptor descriptor{.usage = usage, .size = bytes};
  handle.reset(wgpuDeviceCreateBuffer(device, &descriptor));
  check_errors(text("allocate {} bytes", bytes));
}

NativeBuffer::~NativeBuffer() { wgpuBufferDestroy(handle.get()); }

NativePipeline::NativePipeline(WGPUDevice device, const std::string& adapter_name,
                               const Shader& shader) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  for (const Access access : shader.bindings) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = binding_type(access)}});
  }
  const WGPUBindGroupLayoutDescriptor group{.entryCount = entries.size(),
                                            .entries = entries.data()};
  layout.reset(wgpuDeviceCreateBindGroupLayout(device, &group));

  const WGPUBindGroupLayout only_group = layout.get();
  const WGPUPipelineLayoutDescriptor groups{.bindGroupLayoutCount = 1,
                                            .bindGroupLayouts = &only_group};
  const Owned<WGPUPipelineLayout, wgpuPipelineLayoutRelease> pipeline_layout(
      wgpuDeviceCreatePipelineLayout(device, &groups));

  const std::string text = with_directives(shader.code);
  WGPUShaderSourceWGSL wgsl{{.sType = WGPUSType_ShaderSourceWGSL}, view_of(text)};
  const WGPUShaderModuleDescriptor code{.nextInChain = &wgsl.chain};
  const Owned<WGPUShaderModule, wgpuShaderModuleRelease> compiled(
      wgpuDeviceCreateShaderModule(device, &code));
  check_errors("compile a shader");

  const WGPUComputePipelineDescriptor descriptor{
      .layout = pipeline_layout.get(),
      .compute = {.module = compiled.get(), .entryPoint = view_of("main")}};
  handle.reset(create_pipeline(device, adapter_name, text, descriptor));
  check_errors("create a pipeline");
}

NativeBindGroup::NativeBindGroup(WGPUDevice device, std::shared_ptr<const Pipeline> of,
                                 std::span<const BufferRange> ranges)
    : pipeline(std::static_pointer_cast<const NativePipeline>(std::move(of))) {
  std::vector<WGPUBindGroupEntry> entries;
  for (const BufferRange& range : ranges) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .buffer = handle_of(*range.buffer),
                       .offset = range.offset,
                       .size = range.size});
  }
  const WGPUBindGroupDescriptor descriptor{
      .layout = pipeline->layout.get(), .entryCount = entries.size(), .entries = entries.data()};
  handle.reset(wgpuDeviceCreateBindGroup(device, &descriptor));
  check_errors("create a bind group");
}

}  // namespace sanderling::webgpu
