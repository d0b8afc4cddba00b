#include "runtime/bound_plan.h"

#include <algorithm>

#include "graph/shape_arithmetic.h"
#include "runtime/foresight.h"
#include "runtime/memory_plan.h"

namespace sanderling {
namespace {

/// As the buffer for a prompt's logits is, once decoding has begun.
bool is_wasteful(size_t size, size_t needed) {
  return size > (size_t{4} << 20) && size / 16 > needed;
}

/// Whether these caches have been given room to grow, on a device that can prepare for that.
bool will_grow(std::span<const CacheGroup> groups) {
  return !groups.empty() && groups[0].caches[0].writer->compiles_in_background() &&
         groups[0].capacity.value() > groups[0].length.value();
}

std::vector<std::string> node_names(const Node& node) {
  std::vector<std::string> names;
  names.reserve(node.origins.size());
  for (const Origin* origin : node.origins) names.push_back(origin->name);
  return names;
}

std::vector<TensorInfo> infos_of(const std::vector<Operand>& operands) {
  std::vector<TensorInfo> infos;
  infos.reserve(operands.size());
  for (const Operand& operand : operands) {
    infos.push_back({operand.dtype, values_of(operand.layout.shape)});
  }
  return infos;
}

void record_times(const Schedule::Part& part, std::span<const StepTime> times, RunState& state) {
  const double start = state.clock_us;
  for (const StepTime& time : times) {
    const Step& step = part.region.steps[time.step];
    const Node& node = *step.node;
    state.profile->push_back({name_of(part.provider->device().device.kind),
                              node.origins.empty() ? "" : node.origins[0]->name, describe_op(node),
                              time.kernel, start + time.start_us, time.duration_us,
                              infos_of(step.operands), infos_of(step.results)});
    state.clock_us = start + time.start_us + time.duration_us;
  }
}

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<const Plan> compiled, Counters& statistics, HostPool& pool)
    : plan(std::move(compiled)),
      statistics_(statistics),
      pool_(pool),
      own_(schedule_.storages.size()) {
  for (const CompiledRegion& region : plan->regions) executables_.push_back(region());
  for (const Schedule::Part& part : schedule_.parts) {
    if (part.provider->memory()) memory_ = part.provider->memory();
  }
}

BoundPlan::~BoundPlan() { statistics_.plan_bytes -= own_bytes_; }

Task<bool> BoundPlan::build() {
  for (const std::unique_ptr<Executable>& executable : executables_) {
    const bool accepted = co_await executable->build();
    if (!accepted) co_return false;
  }
  co_return true;
}

Task<> BoundPlan::bind() {
  const bool is_provisional = std::ranges::any_of(executables_, &Executable::is_provisional);
  if (bound_epoch_ == graph_.symbols.epoch() && !is_provisional) co_return;
  bytes_.clear();
  for (const Schedule::Stored& stored : schedule_.storages) {
    bytes_.push_back(Storage::bytes_of(stored.type));
  }
  for (const std::unique_ptr<Executable>& executable : executables_) co_await executable->bind();
  bound_epoch_ = graph_.symbols.epoch();
}

const std::shared_ptr<Buffer>& BoundPlan::own_buffer(int storage, Queue* queue) {
  std::shared_ptr<Buffer>& buffer = own_[storage].on(queue != nullptr);
  const size_t needed = bytes_[storage];
  if (buffer && buffer->size >= needed && !is_wasteful(buffer->size, needed)) return buffer;
  const bool fixed = std::ranges::all_of(schedule_.storages[storage].type.shape, &Dim::is_constant);
  const size_t bytes = fixed ? needed : with_headroom(needed);
  std::shared_ptr<Buffer> fitting = queue ? queue->allocate(bytes) : allocate_host(bytes);
  const uint64_t growth = fitting->size - uint64_t{buffer ? buffer->size : 0};
  own_bytes_ += growth;
  statistics_.plan_bytes += growth;
  return buffer = std::move(fitting);
}

/// Brings to the host each input that is on a device which the plan does not use.
Task<> BoundPlan::fetch_inputs(RunState& state) const {
  for (const Schedule::Stored& stored : schedule_.storages) {
    const auto* input = stored.leaf ? stored.leaf->as<op::Input>() : nullptr;
    if (!input) continue;
    auto& tensor = std::get<Tensor>(state.registers[input->index].value);
    const std::shared_ptr<DeviceMemory>& memory = TensorAccess::buffer(tensor)->memory;
    if (memory && memory != memory_) tensor = co_await to_host(tensor, state.queue);
  }
}

/// Whether a loop's next round takes the present as its past.
bool BoundPlan::is_carried(const CacheGroup::Cache& cache) const {
  for (size_t i = 0; i < stage_.writes.size(); ++i) {
    if (stage_.writes[i].index == cache.input) return schedule_.outputs[i].storage == cache.present;
  }
  return false;
}

void BoundPlan::gather_caches(const RunState& state, std::span<const Destination> of_storages,
                              std::vector<Buffers>& present) {
  for (const CacheGroup& group : schedule_.cache_groups) {
    std::vector<Tensor> pasts;
    bool kept = true;
    for (const CacheGroup::Cache& cache : group.caches) {
      const Tensor& past = pasts.emplace_back(std::get<Tensor>(state.registers[cache.input].value));
      const Destination destination = of_storages[cache.present];
      // A caller who brings a past in memory of their own will want the present there too.
      const bool is_callers = TensorAccess::buffer(past)->is_callers_array && past.size() > 0;
      const bool stays = cache.writer->memory() ? destination == Destination::Caller : !is_callers;
      kept = kept && (destination == Destination::Stage ? is_carried(cache) : stays);
    }
    const std::vector<CachePlace> places =
        place_caches(group, pasts, kept, graph_.symbols, pool_, state.queue);
    for (size_t i = 0; i < places.size(); ++i) {
      const CacheGroup::Cache& cache = group.caches[i];
      present[cache.past].on(places[i].past->memory != nullptr) = places[i].past;
      present[cache.present].on(cache.writer->memory() != nullptr) = places[i].present;
      present[cache.present].prefix = places[i].prefix;
    }
  }
  const std::span<const FixedCache> fixed = schedule_.fixed_caches;
  const auto buffers = place_fixed_caches(fixed, stage_, state.registers, state.targets);
  for (size_t i = 0; i < fixed.size(); ++i) {
    present[fixed[i].present].on(fixed[i].writer->memory() != nullptr) = buffers[i];
  }
}

void BoundPlan::gather_leaves(RunState& state, std::vector<Buffers>& present) const {
  for (size_t storage = 0; storage < present.size(); ++storage) {
    const Node* leaf = schedule_.storages[storage].leaf;
    if (!leaf || present[storage].host || present[storage].device) continue;
    const auto* input = leaf->as<op::Input>();
    Tensor* held = input ? &std::get<Tensor>(state.registers[input->index].value) : nullptr;
    if (held) *held = dense(*held, state.queue);  // once, however many stages read it
    const Tensor tensor = held ? *held : tensor_of(*leaf->as<op::Literal>());
    const std::shared_ptr<Buffer>& buffer = TensorAccess::buffer(tensor);
    present[storage].on(buffer->memory != nullptr) = buffer;
  }
}

Task<> BoundPlan::run_part(size_t index, RunState& state, std::vector<Buffers>& present,
                           const std::vector<bool>& leaves_plan) {
  const Schedule::Part& part = schedule_.parts[index];
  Queue* queue = part.provider->queue();
  std::vector<std::shared_ptr<Buffer>> buffers(part.storages.size());
  std::vector<Download> downloads;
  for (size_t local = 0; local < buffers.size(); ++local) {
    if (!part.region.storages[local].external) continue;
    const int storage = part.storages[local];
    const size_t bytes = bytes_[storage];
    Buffers& copies = present[storage];
    std::shared_ptr<Buffer>& here = copies.on(queue != nullptr);
    if (!here && schedule_.storages[storage].writer != part.provider) {
      here = own_buffer(storage, queue);
      if (queue) {
        queue->upload({copies.host->host, bytes}, *here);
      } else {
        downloads.push_back({copies.device.get(), {here->host, bytes}});
      }
    } else if (!here && leaves_plan[storage]) {
      here = queue ? queue->allocate(bytes) : pool_.allocate(bytes);
    } else if (!here) {
      here = own_buffer(storage, queue);
    }
    buffers[local] = here;
  }
  if (!downloads.empty()) co_await state.queue->finish(downloads);

  if (state.checkpoint) co_await (*state.checkpoint)();
  std::vector<StepTime> times;
  const RunContext context{buffers, state.checkpoint, state.profile ? &times : nullptr,
                           &state.strings};
  co_await executables_[index]->run(context);
  // Were a cache dropped before its writes are sent, another seat could grow the same past, and
  // have its own writes overtaken.
  for (const int storage : part.storages) {
    if (queue && present[storage].prefix) queue->keep(present[storage].prefix);
  }
  record_times(part, times, state);
}

Task<std::vector<Tensor>> BoundPlan::run(RunState& state,
                                         std::span<const Destination> destinations) {
  std::vector<bool> leaves_plan(own_.size());
  std::vector<Destination> of_storages(own_.size(), Destination::Caller);
  for (size_t i = 0; i < schedule_.outputs.size(); ++i) {
    const Operand& output = schedule_.outputs[i];
    const Provider* writer = output.constant ? nullptr : schedule_.storages[output.storage].writer;
    if (!writer) continue;
    of_storages[output.storage] = std::min(of_storages[output.storage], destinations[i]);
    if (destinations[i] != Destination::Host || !writer->memory())
      leaves_plan[output.storage] = true;
  }
  std::vector<Buffers> present(own_.size());
  co_await fetch_inputs(state);
  gather_caches(state, of_storages, present);
  if (bound_epoch_ == 0 && will_grow(schedule_.cache_groups)) {
    co_await foresee_runs(schedule_.cache_groups, graph_.symbols, executables_);
  }
  co_await bind();
  gather_leaves(state, present);
  // An output that is an input stays where it came, whatever copies the parts make of it.
  std::vector<std::shared_ptr<Buffer>> given;
  for (const Operand& output : schedule_.outputs) {
    const Buffers& leaf = output.constant ? Buffers() : present[output.storage];
    given.push_back(leaf.host ? leaf.host : leaf.device);
  }
  for (size_t i = 0; i < executables_.size(); ++i)
    co_await run_part(i, state, present, leaves_plan);

  std::vector<Tensor> outputs;
  for (const Operand& output : schedule_.outputs) {
    std::shared_ptr<Buffer> buffer;
    if (output.constant) {
      const Tensor loaded = co_await graph_.constants.load(output.constant);
      buffer = TensorAccess::buffer(loaded);
    } else if (const Provider* writer = schedule_.storages[output.storage].writer) {
      Buffers& written = present[output.storage];
      buffer = written.prefix ? written.prefix : written.on(writer->memory() != nullptr);
    } else {
      buffer = given[outputs.size()];
    }
    outputs.push_back(TensorAccess::make(output.dtype, values_of(output.layout.shape), buffer));
  }
  co_return outputs;
}

void BoundPlan::describe_steps(int stage, std::vector<StepInfo>& steps) const {
  for (size_t index = 0; index < executables_.size(); ++index) {
    const Schedule::Part& part = schedule_.parts[index];
    for (int step = 0; step < std::ssize(part.region.steps); ++step) {
      const Node& node = *part.region.steps[step].node;
      steps.push_back({stage, name_of(part.provider->device().device.kind), describe_op(node),
                       bound_epoch_ ? executables_[index]->kernel_name(step) : "", node_names(node),
                       describe(node.results[0]), part.placements[step].reason});
    }
  }
}

}  // namespace sanderling
