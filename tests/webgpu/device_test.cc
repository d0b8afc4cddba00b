// Options, transfers, the buffer pool and the device's errors.
#include <gtest/gtest.h>

#include "providers/webgpu/native/adapters.h"
#include "providers/webgpu/native/devices.h"
#include "providers/webgpu/queue.h"

namespace sanderling::webgpu {
namespace {

using Given = std::map<std::string, std::string>;

std::shared_ptr<GpuMemory> open(const Given& options) {
  Counters statistics;
  const auto provider = start_provider({.statistics = &statistics}, options);
  return std::static_pointer_cast<GpuMemory>(provider->memory());
}

std::optional<ErrorCode> error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.code();
  }
  return std::nullopt;
}

TEST(Options, ChooseTheAdapter) {
  const auto adapter = [](int index, const char* name, bool software, bool discrete) {
    return Adapter{{{DeviceKind::WebGpu, index}, name, software}, discrete};
  };
  const std::vector<Adapter> all = {adapter(0, "llvmpipe", true, false),
                                    adapter(1, "Intel Iris", false, false),
                                    adapter(2, "GeForce 4090", false, true)};
  const auto chosen = [&](const Given& given) {
    return choose_adapter(all, Options(given)).info.device.index;
  };
  EXPECT_EQ(chosen({}), 2);
  EXPECT_EQ(chosen({{"powerPreference", "low-power"}}), 1);
  EXPECT_EQ(chosen({{"adapter", "0"}}), 0);
  EXPECT_EQ(chosen({{"adapter", "iris"}}), 1);
  EXPECT_EQ(chosen({{"adapter", "4090"}}), 2);
  EXPECT_EQ(error_of([&] { chosen({{"adapter", "3"}}); }), ErrorCode::ProviderUnavailable);
  EXPECT_EQ(error_of([] { choose_adapter({}, Options({})); }), ErrorCode::ProviderUnavailable);
}

TEST(Options, RejectBadValuesAndIgnoreOtherKeys) {
  for (const char* key : {"limits", "powerPreference", "storageBufferCacheMode", "submissionTime",
                          "tuning", "cores", "ep.webgpuexecutionprovider.storageBufferCacheMode"}) {
    EXPECT_EQ(error_of([&] { open({{key, "plenty"}}); }), ErrorCode::InvalidArgument) << key;
  }
  EXPECT_EQ(open({{"enableGraphCapture", "1"}, {"preferredLayout", "NCHW"}}), open({}));
}

TEST(Options, DefaultLimitsAreADeviceOfTheirOwn) {
  const auto plain = open({{"limits", "default"}});
  EXPECT_NE(plain, open({}));
  EXPECT_EQ(open({}), memory_of(plain->device().index));
  EXPECT_FALSE(plain->gpu().capabilities.subgroups);
  EXPECT_EQ(error_of([&] { plain->open_queue()->allocate((128 << 20) + 1); }),
            ErrorCode::Unsupported);
}

TEST(Transfers, KeepEveryByte) {
  const auto queue = open({})->open_queue();
  // The last is more than all the staging buffers that are kept.
  for (const size_t size : {0, 1, 7, 300'001, 53'000'003}) {
    std::string sent = "A text whose length is a prime, 37...";
    while (sent.size() < size) sent += sent;
    sent.resize(size);
    const auto buffer = queue->allocate(size);
    queue->upload(std::as_bytes(std::span(sent)), *buffer);
    std::string whole(size, ' ');
    std::string half(size / 2, ' ');
    const Download downloads[] = {{buffer.get(), std::as_writable_bytes(std::span(whole))},
                                  {buffer.get(), std::as_writable_bytes(std::span(half))}};
    queue->finish(downloads).get();
    EXPECT_TRUE(whole == sent) << size;
    EXPECT_TRUE(sent.starts_with(half)) << size;
  }
}

TEST(BufferPool, EachModeKeepsWhatItSays) {
  struct Case {
    const char* mode;
    bool outlives_release, serves_same_size, serves_near_size;
  };
  for (const Case& c : {Case{"disabled", false, false, false},
                        {"lazyRelease", true, false, false},
                        {"simple", true, true, false},
                        {"bucket", true, true, true}}) {
    SCOPED_TRACE(c.mode);
    const auto memory = open({{"storageBufferCacheMode", c.mode}});
    const auto queue = memory->open_queue();
    const auto use = [&](size_t bytes) {
      return std::weak_ptr(memory->buffer_of(*queue->allocate(bytes)));
    };
    const auto first = use(10'000);
    const auto is_served = [&](size_t bytes) {
      return !first.expired() && use(bytes).lock() == first.lock();
    };
    EXPECT_EQ(!first.expired(), c.outlives_release);
    EXPECT_EQ(is_served(10'000), c.serves_same_size);
    EXPECT_EQ(is_served(9'000), c.serves_near_size);
    queue->finish({}).get();
    EXPECT_EQ(!first.expired(), c.serves_same_size);
  }
}

TEST(BufferPool, KeepsABufferFromOtherQueuesUntilItsWorkIsSent) {
  const auto memory = open({});
  const auto first = memory->open_queue(), second = memory->open_queue();
  const auto id_of = [&](const auto& buffer) { return memory->buffer_of(*buffer)->id; };
  auto buffer = first->allocate(12'345);
  const uint64_t id = id_of(buffer);
  first->upload(std::as_bytes(std::span("unsent")), *buffer);
  buffer.reset();

  const auto other = second->allocate(12'345);
  EXPECT_NE(id_of(other), id);
  EXPECT_EQ(id_of(first->allocate(12'345)), id);
  first->submit().get();
  EXPECT_EQ(id_of(second->allocate(12'345)), id);
}

TEST(Gpu, InvalidWorkIsAnErrorThatLeavesItUsable) {
  const auto memory = open({{"limits", "default"}});
  const auto queue = memory->open_queue();
  Channel& gpu = static_cast<GpuQueue&>(*queue).channel();
  const auto compile = [&](const std::string& code) {
    const Shader shader{code};
    return gpu.create_pipelines({&shader, 1}, []() -> Task<> { co_return; }).get()[0];
  };
  EXPECT_EQ(error_of([&] { compile("fn main( {"); }), ErrorCode::DeviceFailure);
  EXPECT_EQ(error_of([&] { gpu.create_buffer(size_t{1} << 40, Access::Write); }),
            ErrorCode::DeviceFailure);

  const auto group = gpu.create_bind_group(compile("@compute @workgroup_size(1) fn main() {}"), {});
  const auto dispatch = [&](uint32_t groups) {
    static_cast<GpuQueue&>(*queue).enqueue({{group, groups, 1}});
    queue->finish({}).get();
  };
  EXPECT_EQ(error_of([&] { dispatch(70'000); }), ErrorCode::DeviceFailure);
  EXPECT_EQ(error_of([&] { dispatch(1); }), std::nullopt);
}

}  // namespace
}  // namespace sanderling::webgpu
