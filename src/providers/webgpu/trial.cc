#include "providers/webgpu/trial.h"

namespace sanderling::webgpu {

bool Trial::is_like(const Trial& other) const {
  return std::ranges::equal(parts, other.parts, [](const Part& a, const Part& b) {
    return a.groups == b.groups && a.shader.code == b.shader.code;
  });
}

void Trial::share_code(GpuMemory& device) const {
  for (const Part& part : parts) device.pipelines().add(part.shader.code, part.pipeline);
}

std::shared_ptr<GpuBuffer> Props::stand_in_for(const Resource& resource, size_t bytes,
                                               Taken& taken) {
  constexpr size_t kMostBytes = 256 << 20;
  for (const auto& [other, buffer] : taken) {
    if (other == resource) return buffer;
  }
  bytes = padded_size(bytes);
  const auto suits = [&](const std::shared_ptr<GpuBuffer>& buffer) {
    return buffer->size == bytes && !std::ranges::count(taken, buffer, &Taken::value_type::second);
  };
  auto found = std::ranges::find_if(stand_ins_, suits);
  if (found == stand_ins_.end()) {
    if (bytes_ + bytes > kMostBytes) return nullptr;
    bytes_ += bytes;
    found = stand_ins_.insert(found, stopwatch_.channel().create_buffer(bytes, Access::Write));
  }
  return taken.emplace_back(resource, *found).second;
}

bool Props::add(Trial& trial, const Kernel& kernel, const Region& region, const Weights& weights) {
  Taken taken;
  const auto buffer_for = [&](const Resource& resource) -> std::shared_ptr<GpuBuffer> {
    if (resource.kind == Resource::Weight) {
      const Buffer* loaded = weights.find(resource);
      return loaded ? device_.buffer_of(*loaded) : nullptr;
    }
    if (resource.kind == Resource::Faults) return nullptr;
    const size_t bytes = resource.kind == Resource::Scratch
                             ? static_cast<size_t>(kernel.scratch_bytes[resource.index].value())
                             : region.storages[resource.index].bytes();
    return stand_in_for(resource, bytes, taken);
  };
  for (const Dispatch& dispatch : kernel.dispatches) {
    if (dispatch.groups.value() <= 0) continue;
    Trial::Part& part =
        trial.parts.emplace_back(Trial::Part{shader_of(dispatch), {}, dispatch.groups.value()});
    for (const Binding& binding : dispatch.bindings) {
      if (!part.buffers.emplace_back(buffer_for(binding.resource))) return false;
    }
    if (dispatch.uniforms.empty()) continue;
    std::vector<uint32_t> words;
    for (const Dim value : dispatch.uniforms) words.push_back(static_cast<uint32_t>(value.value()));
    const auto bytes = std::as_bytes(std::span(words));
    Channel& channel = stopwatch_.channel();
    part.buffers.push_back(channel.create_buffer(padded_size(bytes.size()), Access::Uniform));
    channel.write(bytes, part.buffers.back(), 0);
  }
  return !trial.parts.empty();
}

Task<> Props::compile(std::span<Trial> trials) {
  std::vector<Shader> missing;
  const auto place_of = [&](const Trial::Part& part) -> size_t {
    return std::ranges::find(missing, part.shader.code, &Shader::code) - missing.begin();
  };
  for (Trial& trial : trials) {
    for (Trial::Part& part : trial.parts) {
      part.pipeline = device_.pipelines().find(part.shader.code);
      if (!part.pipeline && place_of(part) == missing.size()) missing.push_back(part.shader);
    }
  }
  const auto pipelines = co_await stopwatch_.compile(missing);
  for (Trial& trial : trials) {
    for (Trial::Part& part : trial.parts) {
      if (!part.pipeline) part.pipeline = pipelines[place_of(part)];
      // A session may have asked for it, and not yet got it.
      co_await stopwatch_.channel().await_pipelines({&part.pipeline, 1});
      std::vector<BufferRange> ranges;
      for (const auto& buffer : part.buffers) ranges.push_back({buffer.get(), 0, buffer->size});
      trial.commands.push_back(
          command_of(stopwatch_.channel().create_bind_group(part.pipeline, ranges), part.groups));
    }
  }
}

}  // namespace sanderling::webgpu
