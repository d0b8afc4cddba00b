#include "providers/webgpu/web/web_gpu.h"

#include <algorithm>

#include "base/web/foreign.h"
#include "gpu/tunings.h"
#include "providers/webgpu/rates.h"

namespace sanderling::webgpu {
namespace {

using js::Value;

struct WebBuffer : GpuBuffer {
  using GpuBuffer::GpuBuffer;
  ~WebBuffer() override {
    if (bridge.exists()) bridge.call("destroyBuffer", {handle});
  }
  Value handle;
  Value bridge;  // absent if the buffer is the caller's
};

struct WebPipeline : Pipeline {
  bool is_ready() const override { return handle.call("poll").flag(); }
  Value handle;
};

struct WebBindGroup : BindGroup {
  Value handle;
};

Value pack_shader(const Shader& shader) {
  const std::string_view bindings(reinterpret_cast<const char*>(shader.bindings.data()),
                                  shader.bindings.size());
  return Value::record({{"code", shader.code}, {"bindings", bindings}});
}

Value pack_pipeline(const std::shared_ptr<const Pipeline>& pipeline) {
  return static_cast<const WebPipeline&>(*pipeline).handle;
}

Value pack_range(const BufferRange& range) {
  return Value::record(
      {{"buffer", handle_of(*range.buffer)}, {"offset", range.offset}, {"size", range.size}});
}

Value pack_read(const Readback& read) {
  return Value::record({{"from", handle_of(*read.from)},
                        {"to", read.foreign ? js::array_of(*read.foreign) : Value::view(read.to)}});
}

Value pack_command(const Command& command) {
  return Value::record({{"group", static_cast<const WebBindGroup&>(*command.group).handle},
                        {"x", command.x},
                        {"y", command.y}});
}

Capabilities capabilities_of(const Value& offered) {
  Capabilities capabilities = capabilities_within(
      offered["bufferBytes"].integer(), offered["storageBuffers"].integer(),
      offered["workgroupBytes"].integer(), offered["workgroupThreads"].integer());
  capabilities.subgroups = offered["subgroups"].flag();
  capabilities.timestamps = offered["timestamps"].flag();
  capabilities.software = offered["software"].flag();
  capabilities.compiles_in_background = offered["compilesInBackground"].flag();
  capabilities.discrete = offered["discrete"].flag();
  guess_rates(capabilities);
  if (const Value matrices = offered["matrices"]; matrices.exists()) {
    const auto size = [&](const char* name) { return static_cast<int>(matrices[name].integer()); };
    capabilities.matrices = {size("rows"), size("columns"), size("depth"), size("lanes")};
  }
  return capabilities;
}

class WebChannel : public Channel {
 public:
  WebChannel(const Value& bridge, Counters& counters) : bridge_(bridge), counters_(counters) {}

  std::shared_ptr<GpuBuffer> create_buffer(size_t bytes, Access access) override {
    auto buffer = std::make_shared<WebBuffer>();
    buffer->size = bytes;
    buffer->handle = channel_.call("createBuffer", {bytes, access == Access::Uniform});
    buffer->bridge = bridge_;
    return buffer;
  }

  Task<std::vector<std::shared_ptr<const Pipeline>>> create_pipelines(
      std::span<const Shader> shaders, const std::function<Task<>()>& meanwhile) override {
    std::vector<std::shared_ptr<const Pipeline>> pipelines;
    const Value created = channel_.call("createPipelines", {Value::array(shaders, pack_shader)});
    for (Value& handle : created.items()) {
      auto pipeline = std::make_shared<WebPipeline>();
      pipeline->handle = std::move(handle);
      pipelines.push_back(std::move(pipeline));
    }
    co_await meanwhile();
    co_return pipelines;
  }

  void hurry(std::span<const std::shared_ptr<const Pipeline>> pipelines) override {
    channel_.call("hurry", {Value::array(pipelines, pack_pipeline)});
  }

  Task<> await_pipelines(std::span<const std::shared_ptr<const Pipeline>> pipelines) override {
    co_await channel_.call("awaitPipelines", {Value::array(pipelines, pack_pipeline)});
  }

  std::shared_ptr<const BindGroup> create_bind_group(std::shared_ptr<const Pipeline> pipeline,
                                                     std::span<const BufferRange> ranges) override {
    auto group = std::make_shared<WebBindGroup>();
    group->handle = channel_.call("createBindGroup",
                                  {pack_pipeline(pipeline), Value::array(ranges, pack_range)});
    return group;
  }

  void write(std::span<const std::byte> from, std::shared_ptr<const GpuBuffer> to,
             size_t offset) override {
    if (!from.empty()) channel_.call("write", {handle_of(*to), Value::view(from), offset});
  }

  void copy_rows(const GpuBuffer& from, const GpuBuffer& to, size_t rows, size_t row_bytes,
                 size_t pitch) override {
    channel_.call("copyRows", {handle_of(from), handle_of(to), rows, row_bytes, pitch});
  }

  bool cuts_runs() const override { return channel_["pace"]["frameBudget"].exists(); }

  void submit(std::span<const Command> commands) override {
    if (!commands.empty()) channel_.call("submit", {counted(commands)});
  }

  Task<> finish(std::span<const Command> commands, std::span<const Readback> reads) override {
    counters_.readbacks += reads.empty() ? 0 : 1;
    co_await channel_.call("finish", {counted(commands), Value::array(reads, pack_read)});
  }

  Task<std::vector<Interval>> time(std::span<const Command> commands, size_t per_pass) override {
    const Value times = co_await channel_.call("time", {counted(commands), per_pass});
    std::vector<Interval> intervals;
    for (const Value& time : times.items()) {
      intervals.push_back({time["startUs"].number(), time["endUs"].number()});
    }
    co_return intervals;
  }

  const Value& handle() const { return channel_; }

 private:
  /// Commands that come again give the very same array.
  Value counted(std::span<const Command> commands) {
    ++counters_.submits;
    if (commands.empty()) return std::vector<Value>();
    if (!std::ranges::equal(commands, last_commands_)) {
      last_array_ = Value::array(commands, pack_command);
      last_commands_.assign(commands.begin(), commands.end());
    }
    return last_array_;
  }

  const Value& bridge_;
  const Value channel_ = bridge_.call("openChannel");
  Counters& counters_;
  std::vector<Command> last_commands_;
  Value last_array_;
};

class WebGpu : public Gpu {
 public:
  explicit WebGpu(Value to) : bridge(std::move(to)) {
    capabilities = capabilities_of(bridge["capabilities"]);
  }

  std::unique_ptr<Channel> open_channel(Counters& counters) override {
    return std::make_unique<WebChannel>(bridge, counters);
  }

  bool lost() const override { return bridge["lost"].exists(); }
  void keep(gpu::Tunings& tunings) override { bridge.call("keepTunings", {tunings.text()}); }

  const Value bridge;
};

}  // namespace

std::unique_ptr<Gpu> make_web_gpu(Value bridge) {
  return std::make_unique<WebGpu>(std::move(bridge));
}

const Value& handle_of(const GpuBuffer& buffer) {
  return static_cast<const WebBuffer&>(buffer).handle;
}

const Value& handle_of(const Channel& channel) {
  return static_cast<const WebChannel&>(channel).handle();
}

std::shared_ptr<GpuBuffer> callers_buffer(Gpu& gpu, const Value& handle, size_t bytes) {
  constexpr uint64_t kPastOurIds = uint64_t{1} << 63;
  const Value number = static_cast<WebGpu&>(gpu).bridge.call("admit", {handle, bytes});
  auto buffer = std::make_shared<WebBuffer>(kPastOurIds + number.integer());
  const int64_t words = std::min(handle["size"].integer(), gpu.capabilities.buffer_bytes) / 4;
  buffer->size = static_cast<size_t>(4 * words);
  buffer->handle = handle;
  return buffer;
}

}  // namespace sanderling::webgpu
