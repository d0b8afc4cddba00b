#include "providers/webgpu/self_check.h"

#include <bit>
#include <cmath>

#include "base/scalar.h"
#include "providers/webgpu/dialect.h"
#include "providers/webgpu/rates.h"
#include "providers/webgpu/stopwatch.h"

namespace sanderling::webgpu {
namespace {

constexpr const char* kPassed = "passed";
constexpr Capabilities kPlain;
/// As many as the largest workgroup has threads.
constexpr uint32_t kWords = 1024;

/// The words that the shaders are given.
uint32_t given(uint32_t index) { return (index + 1) * 0x9e3779b1; }

// What each section of kernels/self_check.wgsl must answer in each thread.

uint32_t exchanged(uint32_t thread, const Capabilities& gpu) {
  const uint32_t other = given(gpu.workgroup_threads - 1 - thread), x = other & 1023;
  return x * x + 3 + other / 7;
}

uint32_t unpacked(uint32_t thread, const Capabilities&) {
  const auto widened = [](uint32_t half) {
    return ((half & 0x8000) << 16) | (((half & 0x7fff) << 13) + ((127 - 15) << 23));
  };
  const uint32_t halves = (given(thread) & 0xbfffbfff) | 0x04000400;
  return widened(halves) ^ (widened(halves >> 16) >> 3);
}

uint32_t rounded(uint32_t thread, const Capabilities&) {
  const uint32_t exponent = thread < 2 ? 255 : 100 + thread / 2 % 48;
  const uint32_t bits = (given(thread) & (thread % 2 ? 0x807fffff : 0x807ff000)) | (exponent << 23);
  const float number = std::bit_cast<float>(thread == 0 ? bits & 0xff800000 : bits);
  uint16_t half = 0x7c01;
  if (!std::isnan(number)) store_scalar(DType::F16, from_real(number), &half);
  return half;
}

uint32_t dotted(uint32_t thread, const Capabilities&) {
  const auto byte = [&](int lane) { return static_cast<int8_t>(given(thread) >> 8 * lane); };
  return byte(0) * (static_cast<int>(thread) - 128) - 128 * byte(1) + 127 * byte(2) - byte(3);
}

uint32_t masked(uint32_t thread, const Capabilities&) {
  return 0xff800000 ^ std::bit_cast<uint32_t>(static_cast<float>(given(thread) & 1023) - 2000);
}

uint32_t shuffled(uint32_t thread, const Capabilities& gpu) {
  uint32_t sum = 0;
  for (int i = 0; i < gpu.workgroup_threads; ++i) sum += given(i);
  return sum ^ given(thread ^ 3);
}

uint32_t multiplied(uint32_t thread, const Capabilities& gpu) {
  const auto element = [](int row, int column) { return given(16 * row + column) >> 29; };
  const int row = static_cast<int>(thread % 4 + thread / 4 % gpu.matrices.rows);
  uint32_t sum = 0;
  for (int column = 0; column < gpu.matrices.columns; ++column) {
    for (int k = 0; k < gpu.matrices.depth; ++k) {
      sum += (column + 1) * element(row, k) * (element(16 + k, column) + element(16 + column, k));
    }
  }
  return sum;
}

struct Family {
  const char* name;  // also of its section
  uint32_t (*answer)(uint32_t thread, const Capabilities& gpu);
  /// Null for the one that every kernel needs.
  void (*switch_off)(Capabilities& gpu);
  /// In place of that, for what WGSL does not ask for: it is a finding only where it has passed.
  bool Capabilities::* bonus = nullptr;
};

void use_small_workgroups(Capabilities& gpu) {
  gpu.workgroup_threads = kPlain.workgroup_threads;
  gpu.workgroup_bytes = kPlain.workgroup_bytes;
}

constexpr Family kFamilies[] = {
    {"arithmetic", exchanged, nullptr},
    {"large_workgroups", exchanged, use_small_workgroups},
    {"halves", unpacked, [](Capabilities& gpu) { gpu.unpacks_halves = false; }},
    {"rounding", rounded, nullptr, &Capabilities::rounds_halves},
    {"packed_dots", dotted, [](Capabilities& gpu) { gpu.packed_dots = false; }},
    {"infinities", masked, [](Capabilities& gpu) { gpu.infinities = false; }},
    {"subgroups", shuffled, [](Capabilities& gpu) { gpu.subgroups = false; }},
    {"matrices", multiplied, [](Capabilities& gpu) { gpu.matrices = {}; }}};

bool is_offered(const Family& family, const Capabilities& gpu) {
  Capabilities without = gpu;
  if (family.switch_off) family.switch_off(without);
  return !family.switch_off || without != gpu;
}

/// With the size of the family's workgroup for its limits.
Capabilities setting_for(const Family& family, Capabilities gpu) {
  if (family.switch_off != use_small_workgroups) use_small_workgroups(gpu);
  if (family.answer == multiplied) gpu.workgroup_threads = 4 * gpu.matrices.lanes;
  return gpu;
}

Shader shader_for(const Family& family, const Capabilities& gpu) {
  codegen::Values values = values_for(gpu.matrices);
  const auto set = [&](const char* name, int value) { values[name] = std::to_string(value); };
  for (const Family& each : kFamilies) set(each.name, &each == &family);
  set("exchanges", family.answer == exchanged);
  set("threads", gpu.workgroup_threads);
  set("quads", gpu.workgroup_bytes / 16);
  return {codegen::expand(kDialect.read_file("self_check"), values, kDialect.read_file),
          {Access::Read, Access::Write}};
}

/// In one trip. The first time, the rates are measured while the shaders compile.
Task<> try_out(Gpu& gpu, std::span<const Family* const> families, Findings& findings) {
  Stopwatch stopwatch(gpu);
  Channel& channel = stopwatch.channel();
  std::vector<Shader> shaders;
  for (const Family* family : families) {
    shaders.push_back(shader_for(*family, setting_for(*family, gpu.capabilities)));
  }
  const auto measure = [&]() -> Task<> {
    if (findings.emplace(kRates, "").second) findings[kRates] = co_await measure_rates(gpu);
  };
  const auto pipelines = co_await stopwatch.compile(shaders, measure);

  // The given words, and then room for each family's answers.
  std::vector<uint32_t> words(kWords * (1 + families.size()));
  for (uint32_t i = 0; i < kWords; ++i) words[i] = given(i);
  const auto bytes = std::as_writable_bytes(std::span(words));
  constexpr size_t kPart = kWords * sizeof(uint32_t);
  const auto input = channel.create_buffer(kPart, Access::Read);
  const auto output = channel.create_buffer(bytes.size() - kPart, Access::Write);
  channel.write(bytes.first(kPart), input, 0);
  std::vector<Command> commands;
  for (size_t i = 0; i < families.size(); ++i) {
    const BufferRange ranges[] = {{input.get(), 0, kPart}, {output.get(), i * kPart, kPart}};
    commands.push_back({channel.create_bind_group(pipelines[i], ranges), 1, 1});
  }
  const Readback read{output.get(), bytes.subspan(kPart)};
  co_await channel.finish(commands, {&read, 1});

  for (size_t i = 0; i < families.size(); ++i) {
    const Capabilities setting = setting_for(*families[i], gpu.capabilities);
    int wrong = 0;
    for (int thread = 0; thread < setting.workgroup_threads; ++thread) {
      wrong += words[(i + 1) * kWords + thread] != families[i]->answer(thread, setting);
    }
    if (wrong && families[i]->bonus) continue;
    findings[families[i]->name] =
        wrong ? text("{} of {} answers were wrong", wrong, setting.workgroup_threads) : kPassed;
  }
}

/// Gives what the device refused it with, if it did. Out of line, as reason_from in
/// session/choice.cc explains.
[[gnu::noinline]] Task<std::string> refusal_of(Task<> trial, const Gpu& gpu) {
  std::string refusal;
  try {
    co_await trial;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::DeviceFailure || gpu.lost()) throw;
    refusal = error.what();
  }
  // A compiler writes many lines.
  for (char& letter : refusal) letter = letter == '\n' ? ' ' : letter;
  co_return refusal;
}

}  // namespace

Task<Findings> check_device(Gpu& gpu) {
  std::vector<const Family*> offered;
  for (const Family& family : kFamilies) {
    if (is_offered(family, gpu.capabilities)) offered.push_back(&family);
  }
  Findings findings;
  if ((co_await refusal_of(try_out(gpu, offered, findings), gpu)).empty()) co_return findings;
  for (const Family* const& family : offered) {
    const std::string refusal = co_await refusal_of(try_out(gpu, {&family, 1}, findings), gpu);
    if (!refusal.empty() && !family->bonus) findings[family->name] = refusal;
  }
  co_return findings;
}

void heed(const Findings& findings, Capabilities& capabilities, const Log& log) {
  if (findings.contains(kRates)) adopt_rates(findings.at(kRates), capabilities);
  for (const Family& family : kFamilies) {
    const auto found = findings.find(family.name);
    if (family.bonus) capabilities.*family.bonus = found != findings.end();
    if (found == findings.end() || found->second == kPassed) continue;
    const std::string fault =
        text("the GPU failed its check of {}: {}", family.name, found->second);
    if (!family.switch_off) fail(ErrorCode::ProviderUnavailable, "{}", fault);
    family.switch_off(capabilities);
    log.write(LogLevel::Warning, fault + "; kernels will do without");
  }
}

}  // namespace sanderling::webgpu
