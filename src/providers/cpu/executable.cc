// Binds a region's steps to kernels and memory, and replays them.
#include "providers/cpu/executable.h"

#include <chrono>

#include "base/counted.h"
#include "runtime/memory_plan.h"

namespace sanderling::cpu {
namespace {

View view_of(const Operand& operand) {
  return {operand.dtype, values_of(operand.layout.shape), values_of(operand.layout.strides)};
}

/// The dimensions that a step's kernel depends on and that may change from run to run.
std::vector<Dim> varying_dimensions(const Step& step) {
  std::vector<Dim> dims;
  const auto add = [&](Dim dim) {
    if (!dim.is_constant()) dims.push_back(dim);
  };
  for (const auto* operands : {&step.operands, &step.results}) {
    for (const Operand& operand : *operands) {
      std::ranges::for_each(operand.layout.shape, add);
      std::ranges::for_each(operand.layout.strides, add);
    }
  }
  Op op = step.node->op;
  for_each_dim(op, add);
  for (const Instruction& instruction : step.node->epilogue) add(instruction.immediate);
  return dims;
}

/// A bit for each of the first operands that is the same in every run, so that packing it once is
/// enough.
uint32_t constant_operands(const Step& step) {
  uint32_t bits = 0;
  for (int i = 0; i < std::min(step.node->own_operands, 32); ++i) {
    const Layout& layout = step.operands[i].layout;
    const bool is_fixed = step.operands[i].constant && layout.offset.is_constant() &&
                          std::ranges::all_of(layout.shape, &Dim::is_constant) &&
                          std::ranges::all_of(layout.strides, &Dim::is_constant);
    if (is_fixed) bits |= 1U << i;
  }
  return bits;
}

bool was_halves(const Constant* constant) {
  const auto is_exact = [](const Instruction& each) {
    return each.opcode == Opcode::Input || (each.opcode == Opcode::Cast && each.type == DType::F32);
  };
  for (; constant->dtype != DType::F16; constant = constant->operands[0]) {
    if (constant->operands.size() != 1) return false;
    const auto* map = std::get_if<op::Map>(&*constant->recipe);
    if (map ? !std::ranges::all_of(map->program, is_exact) : !is_view(*constant->recipe))
      return false;
  }
  return true;
}

[[noreturn]] void fail_at(const Step& step, const Error& error) {
  fail(error.code(), "{}: {}", describe_origin(*step.node), error.what());
}

class Replay : public Executable {
 public:
  Replay(const Region& region, Resources& resources)
      : region_(region),
        resources_(resources),
        workspace_(resources.workspaces.get([&] {
          const ProviderContext& context = resources.context;
          return std::make_unique<Workspace>(context.threads, &context.statistics->plan_bytes);
        })),
        arena_(&resources.context.statistics->plan_bytes),
        room_(region.storages.size()),
        addresses_(region.storages.size()) {
    for (const Step& step : region.steps) {
      steps_.push_back(
          {.dims = varying_dimensions(step),
           .constants = std::vector<std::byte*>(step.operands.size()),
           .pointers = std::vector<std::byte*>(step.operands.size() + step.results.size())});
    }
  }

  Task<> bind() override {
    bool changed = bind_memory();
    for (size_t i = 0; i < steps_.size(); ++i) {
      BoundStep& bound = steps_[i];
      if (bound.values && std::ranges::equal(bound.dims, *bound.values, {}, &Dim::value)) continue;
      changed |= co_await bind_step(region_.steps[i], bound);
    }
    if (changed) ++resources_.context.statistics->binds;
  }

  Task<> run(const RunContext& context) override {
    for (size_t i = 0; i < addresses_.size(); ++i) {
      if (region_.storages[i].external) addresses_[i] = context.buffers[i]->host;
    }
    const Counted running(resources_.running_seats);
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = context.times ? Clock::now() : Clock::time_point();
    const auto elapsed = [&] {
      return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    };
    for (int i = 0; i < std::ssize(steps_); ++i) {
      // The plan has just passed one.
      if (context.checkpoint && i > 0) co_await (*context.checkpoint)();
      if (!steps_[i].kernel) continue;
      const double before = context.times ? elapsed() : 0;
      workspace_.share_threads(resources_.running_seats);
      run_step(region_.steps[i], steps_[i], context);
      if (!context.times) continue;
      const double duration = elapsed() - before;
      context.times->push_back({i, kernel_name(i), before, duration});
    }
    co_return;
  }

  std::string kernel_name(int step) const override {
    return steps_[step].kernel ? steps_[step].kernel->name : "";
  }

 private:
  struct BoundStep {
    std::vector<Dim> dims;
    std::optional<Lengths> values;      // of the dims, once the rest fits them
    std::unique_ptr<Kernel> kernel;     // null if the results are empty
    std::vector<std::byte*> constants;  // for each operand that is one, unless it is packed
    std::vector<std::byte*> pointers;   // to the operands, then the results
  };

  /// Returns whether the arena was laid out anew.
  bool bind_memory() {
    std::vector<Block> blocks;
    for (size_t i = 0; i < room_.size(); ++i) {
      const Storage& storage = region_.storages[i];
      if (storage.external || storage.bytes() <= room_[i]) continue;
      const bool fixed = std::ranges::all_of(storage.type.shape, &Dim::is_constant);
      room_[i] = fixed ? storage.bytes() : with_headroom(storage.bytes());
      laid_out_ = false;
    }
    if (laid_out_) return false;
    for (size_t i = 0; i < room_.size(); ++i) {
      blocks.push_back({room_[i], region_.storages[i].first_step, region_.storages[i].last_step});
    }
    const ArenaPlan plan = plan_arena(blocks, kAlignment);
    try {
      arena_.reserve(static_cast<int64_t>(plan.bytes));
    } catch (...) {
      std::ranges::fill(room_, 0);  // smaller inputs must not ask for as much again
      throw;
    }
    for (size_t i = 0; i < room_.size(); ++i) addresses_[i] = arena_.data() + plan.offsets[i];
    laid_out_ = true;
    return true;
  }

  /// Returns whether that took more memory or another kind of kernel.
  Task<bool> bind_step(const Step& step, BoundStep& bound) {
    bound.values.reset();
    const std::unique_ptr<Kernel> previous = std::move(bound.kernel);
    bound.kernel = make_kernel_for(step);
    bool changed = false;
    if (const Kernel* kernel = bound.kernel.get()) {
      changed = workspace_.make_room_for(*kernel) || !previous || previous->name != kernel->name;
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const Operand& operand = step.operands[i];
        if (!operand.constant) continue;
        const auto packing = kernel->packings.find(static_cast<int>(i));
        bound.constants[i] = nullptr;
        if (packing == kernel->packings.end()) {
          bound.constants[i] = co_await resources_.weights.plain(operand.constant);
        } else {
          bound.pointers[i] = co_await resources_.weights.packed(
              operand.constant, operand.layout.offset.value(), packing->second, workspace_.pool);
        }
      }
    }
    bound.values = values_of(bound.dims);
    co_return changed;
  }

  std::unique_ptr<Kernel> make_kernel_for(const Step& step) const {
    Spec spec = {.op = &step.node->op,
                 .epilogue = step.node->epilogue,
                 .own_operands = step.node->own_operands,
                 .threads = workspace_.pool.size(),
                 .constant_operands = constant_operands(step),
                 .has_half_weights = step.operands.size() > 1 && step.operands[1].constant &&
                                     was_halves(step.operands[1].constant),
                 .optimize = resources_.context.optimize};
    std::ranges::transform(step.operands, std::back_inserter(spec.operands), view_of);
    std::ranges::transform(step.results, std::back_inserter(spec.results), view_of);
    try {
      return make_kernel(spec);
    } catch (const Error& error) {
      fail_at(step, error);
    }
  }

  static std::byte* first_element(const Operand& operand, std::byte* start) {
    return start + operand.layout.offset.value() * static_cast<int64_t>(size_of(operand.dtype));
  }

  void run_step(const Step& step, BoundStep& bound, const RunContext& context) {
    size_t i = 0;
    for (const auto* operands : {&step.operands, &step.results}) {
      for (const Operand& operand : *operands) {
        std::byte* start = operand.constant ? bound.constants[i] : addresses_[operand.storage];
        if (start) bound.pointers[i] = first_element(operand, start);
        ++i;
      }
    }
    const std::span pointers(bound.pointers);
    Call call =
        workspace_.call(pointers.first(step.operands.size()), pointers.last(step.results.size()));
    call.keep = context.keep;
    if (step.node->as<op::Random>()) call.run_number = resources_.random_steps++;
    try {
      bound.kernel->run(call);
    } catch (const Error& error) {
      fail_at(step, error);
    }
  }

  const Region& region_;
  Resources& resources_;
  Workspace& workspace_;
  std::vector<BoundStep> steps_;
  Memory arena_;
  bool laid_out_ = false;
  // For each storage.
  std::vector<size_t> room_;
  std::vector<std::byte*> addresses_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Region& region, Resources& resources) {
  return std::make_unique<Replay>(region, resources);
}

}  // namespace sanderling::cpu
