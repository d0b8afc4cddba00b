#include "providers/webgpu/native/encoder.h"

#include <algorithm>

namespace sanderling::webgpu {
namespace {

constexpr size_t kRecentSubmissions = 8;

std::vector<uint64_t> key_of(const Work& work) {
  std::vector<uint64_t> key = {work.uploads.size(), work.commands.size()};
  for (const std::span<const Copy> copies : {work.uploads, work.downloads}) {
    for (const auto& [from, to, offset] : copies) {
      key.insert(key.end(), {from.buffer->id, from.offset, from.size, to->id, offset});
    }
  }
  for (const Command& command : work.commands) {
    key.insert(key.end(), {command.group->id, command.x, command.y});
  }
  return key;
}

void add_copies(WGPUCommandEncoder encoder, std::span<const Copy> copies) {
  for (const auto& [from, to, offset] : copies) {
    wgpuCommandEncoderCopyBufferToBuffer(encoder, handle_of(*from.buffer), from.offset,
                                         handle_of(*to), offset, (from.size + 3) / 4 * 4);
  }
}

/// Its name differs between versions of webgpu.h.
using TimestampWrites = std::remove_cvref_t<decltype(*WGPUComputePassDescriptor().timestampWrites)>;

void add_pass(WGPUCommandEncoder encoder, std::span<const Command> commands,
              const TimestampWrites* timestamps = nullptr) {
  const WGPUComputePassDescriptor descriptor{.timestampWrites = timestamps};
  const Owned<WGPUComputePassEncoder, wgpuComputePassEncoderRelease> pass(
      wgpuCommandEncoderBeginComputePass(encoder, &descriptor));
  for (const Command& command : commands) {
    const auto& group = static_cast<const NativeBindGroup&>(*command.group);
    wgpuComputePassEncoderSetPipeline(pass.get(), group.pipeline->handle.get());
    wgpuComputePassEncoderSetBindGroup(pass.get(), 0, group.handle.get(), 0, nullptr);
    wgpuComputePassEncoderDispatchWorkgroups(pass.get(), command.x, command.y, 1);
  }
  wgpuComputePassEncoderEnd(pass.get());
}

OwnedCommands finish(const OwnedEncoder& encoder) {
  OwnedCommands commands(wgpuCommandEncoderFinish(encoder.get(), nullptr));
  check_errors("encode commands");
  return commands;
}

}  // namespace

OwnedCommands Encoder::encode(const Work& work) {
  if (work.commands.empty()) return encode_now(work);
  std::vector<uint64_t> key = key_of(work);
  const auto found = std::ranges::find(recent_, key, &Recent::key);
  const bool repeated = found != recent_.end();
  OwnedCommands commands;
  if (repeated) {
    commands = std::move(found->ready);
    recent_.erase(found);
  }
  recent_.push_front({std::move(key), repeated});
  if (recent_.size() > kRecentSubmissions) recent_.pop_back();
  return commands ? std::move(commands) : encode_now(work);
}

void Encoder::prepare_repeat(const Work& work) {
  if (work.commands.empty() || !recent_.front().repeated) return;
  recent_.front().ready = encode_now(work);
}

OwnedCommands Encoder::encode_now(const Work& work) {
  const OwnedEncoder encoder(wgpuDeviceCreateCommandEncoder(device_, nullptr));
  add_copies(encoder.get(), work.uploads);
  if (!work.commands.empty()) add_pass(encoder.get(), work.commands);
  add_copies(encoder.get(), work.downloads);
  return finish(encoder);
}

OwnedCommands Encoder::encode_timed(std::span<const Command> commands, size_t per_pass,
                                    const GpuBuffer& times) {
  const auto count = static_cast<uint32_t>(2 * (commands.size() / per_pass));
  const WGPUQuerySetDescriptor descriptor{.type = WGPUQueryType_Timestamp, .count = count};
  const Owned<WGPUQuerySet, wgpuQuerySetRelease> queries(
      wgpuDeviceCreateQuerySet(device_, &descriptor));
  const OwnedEncoder encoder(wgpuDeviceCreateCommandEncoder(device_, nullptr));
  for (uint32_t i = 0; i < count / 2; ++i) {
    const TimestampWrites timestamps{.querySet = queries.get(),
                                     .beginningOfPassWriteIndex = 2 * i,
                                     .endOfPassWriteIndex = 2 * i + 1};
    add_pass(encoder.get(), commands.subspan(i * per_pass, per_pass), &timestamps);
  }
  wgpuCommandEncoderResolveQuerySet(encoder.get(), queries.get(), 0, count, handle_of(times), 0);
  return finish(encoder);
}

}  // namespace sanderling::webgpu
