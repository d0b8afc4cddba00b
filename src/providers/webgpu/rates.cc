#include "providers/webgpu/rates.h"

#include <cmath>

#include "gpu/tunings.h"
#include "providers/webgpu/dialect.h"
#include "providers/webgpu/stopwatch.h"

namespace sanderling::webgpu {
namespace {

/// As in kernels/rates.wgsl: a workgroup's bytes in each buffer, and a core's cycles for its turn.
constexpr uint32_t kGroupBytes = 4096, kTurnCycles = 128;
constexpr uint32_t kTurns = 256, kFewGroups = 64, kManyGroups = 2048;

/// The shader's workgroups each copy some bytes, and on the way take turns of multiplying.
class Probe {
 public:
  Probe(Stopwatch& stopwatch, const std::shared_ptr<const Pipeline>& pipeline)
      : stopwatch_(stopwatch) {
    constexpr size_t kBytes = size_t{kManyGroups} * kGroupBytes, kApart = Gpu::kUniformAlignment;
    Channel& channel = stopwatch.channel();
    from_ = channel.create_buffer(kBytes, Access::Read);
    to_ = channel.create_buffer(kBytes, Access::Write);
    turns_ = channel.create_buffer(2 * kApart, Access::Uniform);
    channel.write(std::as_bytes(std::span(&kTurns, 1)), turns_, kApart);
    for (const size_t multiplies : {0, 1}) {
      const BufferRange ranges[] = {{from_.get(), 0, kBytes},
                                    {to_.get(), 0, kBytes},
                                    {turns_.get(), multiplies * kApart, kApart}};
      groups_[multiplies] = channel.create_bind_group(pipeline, ranges);
    }
  }

  Task<double> time(uint32_t groups, bool multiplies, double expected) {
    const Command command{groups_[multiplies], groups, 1};
    co_return co_await stopwatch_.time({&command, 1}, expected);
  }

 private:
  Stopwatch& stopwatch_;
  std::shared_ptr<GpuBuffer> from_, to_, turns_;
  std::shared_ptr<const BindGroup> groups_[2];
};

}  // namespace

void guess_rates(Capabilities& gpu) {
  constexpr int kManyCores = 132;
  constexpr Capabilities kPlain;
  gpu.cores = gpu.discrete ? kManyCores : kPlain.cores;
  gpu.dispatch_cycles = kPlain.dispatch_cycles;
  gpu.bytes_per_cycle_and_core = kPlain.bytes_per_cycle_and_core;
}

Task<std::string> measure_rates(Gpu& gpu) {
  constexpr int kTries = 4;
  constexpr double kFirstGuessUs = 100, kSteady = 0.1;
  if (!gpu.capabilities.timestamps || gpu.capabilities.software) co_return "";
  Stopwatch stopwatch(gpu);
  const Shader shader{codegen::expand(kDialect.read_file("rates"), {}, nullptr),
                      {Access::Read, Access::Write, Access::Uniform}};
  Probe probe(stopwatch, (co_await stopwatch.compile({&shader, 1}))[0]);

  double alone = co_await probe.time(1, true, kFirstGuessUs);
  // A GPU that has been idle speeds up meanwhile, so its first times may not hold.
  for (int i = 0; i < kTries; ++i) {
    const double empty = co_await probe.time(1, false, alone / 2);
    const double copy = co_await probe.time(kManyGroups, false, alone);
    uint32_t groups = kFewGroups;
    double together = co_await probe.time(groups, true, 4 * alone);
    // It takes several waves of workgroups to show how many cores share them.
    if (together < 4 * alone)
      together = co_await probe.time(groups = kManyGroups, true, 32 * alone);
    const double before = std::exchange(alone, co_await probe.time(1, true, alone));
    if (std::abs(alone - before) > kSteady * alone || alone <= empty || copy <= empty) continue;

    const double cycles_per_us = kTurns * kTurnCycles / (alone - empty);
    // On average the last wave is half empty. Cores mostly come in pairs, and with one too few, the
    // tilings that fill them exactly would seem to need another wave.
    const double waves = std::max((together - empty) / (alone - empty) - 0.5, 1.0);
    const double cores = 2 * std::ceil(std::floor(groups / waves) / 2);
    const double bytes_per_cycle = 1.0 * kManyGroups * kGroupBytes / (copy - empty) / cycles_per_us;
    co_return text("{} {} {}", std::lround(cores), std::lround(empty * cycles_per_us),
                   std::lround(bytes_per_cycle / cores));
  }
  co_return "";
}

void adopt_rates(std::string_view measured, Capabilities& gpu) {
  for (int* rate : {&gpu.cores, &gpu.dispatch_cycles, &gpu.bytes_per_cycle_and_core}) {
    // A time that is far off the guess was more likely disturbed.
    constexpr size_t kFarOff = 32;
    const size_t number = gpu::take_number(measured);
    if (number > 0 && number < kFarOff * *rate) *rate = static_cast<int>(number);
  }
}

}  // namespace sanderling::webgpu
