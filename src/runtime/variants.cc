#include "runtime/variants.h"

#include <algorithm>

#include "runtime/compile.h"

namespace sanderling {
namespace {

/// For each stage. Past it, the one that has been unused for longest goes.
constexpr size_t kMaxVariants = 12;
/// A graph provider holds the weights once for each variant, so fewer large ones are kept.
constexpr uint64_t kMaxGraphWeightBytes = 512 << 20;

const Tensor& tensor_in(const Register& contents) { return std::get<Tensor>(contents.value); }

Scalar element_of(const Tensor& tensor, size_t position) {
  const std::byte* elements = TensorAccess::buffer(tensor)->host;
  return load_scalar(tensor.dtype(), elements + position * size_of(tensor.dtype()));
}

bool has_form(const Stage::Read& read, const Register& contents) {
  if (read.constant != contents.constant || read.kind != contents.value.index()) return false;
  if (read.is_target && *read.is_target != contents.is_target) return false;
  return !read.tensor || (tensor_in(contents).dtype() == read.dtype &&
                          tensor_in(contents).shape().size() == read.lengths.size());
}

/// A bit for each number that the trace took as fixed, and that has changed.
template <class Actual>
uint64_t changes(std::span<const Dim> assumed, Actual actual) {
  uint64_t bits = 0;
  for (size_t i = 0; i < assumed.size(); ++i) {
    if (assumed[i].is_number() && assumed[i].value() != actual(i)) {
      bits |= uint64_t{1} << std::min<size_t>(i, 63);
    }
  }
  return bits;
}

bool has_forms(const Stage& stage, std::span<const Register> registers) {
  return std::ranges::all_of(
      stage.reads, [&](const Stage::Read& read) { return has_form(read, registers[read.index]); });
}

/// A register whose elements steer the stage, and which the host cannot read as it is.
std::optional<int> out_of_reach(const Stage& stage, std::span<const Register> registers) {
  const auto is_away = [&](int index) {
    const Buffer& buffer = *TensorAccess::buffer(tensor_in(registers[index]));
    return buffer.memory || buffer.prefix;
  };
  for (const Stage::Read& read : stage.reads) {
    if (read.elements.empty() || !is_away(read.index)) continue;
    if (tensor_in(registers[read.index]).size() == std::ssize(read.elements)) return read.index;
  }
  for (const auto& [guard, outcome] : stage.range_guards) {
    for (const int index : guard.inputs()) {
      if (is_away(index)) return index;
    }
  }
  return std::nullopt;
}

/// Takes the writes of Literals out of the stage.
std::vector<std::pair<Stage::Write, Value>> take_literals(Stage& stage) {
  std::vector<std::pair<Stage::Write, Value>> literals;
  const std::vector<Value> outputs = std::exchange(stage.graph->outputs, {});
  const std::vector<Stage::Write> writes = std::exchange(stage.writes, {});
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].as<op::Literal>()) {
      literals.emplace_back(writes[i], outputs[i]);
    } else {
      stage.graph->outputs.push_back(outputs[i]);
      stage.writes.push_back(writes[i]);
    }
  }
  return literals;
}

void sort_inputs(const Schedule& schedule, Variant& variant) {
  enum : uint8_t { kHost = 1, kDevice = 2 };
  std::map<int, int> readers;
  for (const Schedule::Part& part : schedule.parts) {
    for (const int storage : part.storages) {
      const Node* leaf = schedule.storages[storage].leaf;
      const auto* input = leaf ? leaf->as<op::Input>() : nullptr;
      if (input) readers[input->index] |= part.provider->memory() ? kDevice : kHost;
    }
  }
  for (const Stage::Read& read : variant.stage.reads) {
    if (!read.elements.empty()) readers.erase(read.index);
  }
  for (const auto& [guard, outcome] : variant.stage.range_guards) {
    for (const int index : guard.inputs()) readers.erase(index);
  }
  for (const auto [index, places] : readers) {
    if (places == kDevice) variant.device_inputs.push_back(index);
    if (places == kHost) variant.host_inputs.push_back(index);
  }
}

}  // namespace

Variants::Variants(const FrontEnd& model, ProviderContext context, EngineOptions options,
                   HostPool& pool)
    : model_(model), context_(std::move(context)), options_(options), pool_(pool) {}

Task<std::shared_ptr<Variant>> Variants::find(int entry, std::vector<Register>& registers) {
  Entry& known = entries_[entry];
  for (auto variant = known.variants.begin(); variant != known.variants.end(); ++variant) {
    const Stage& stage = (*variant)->stage;
    if (!has_forms(stage, registers)) continue;
    while (const std::optional<int> index = out_of_reach(stage, registers)) {
      auto& tensor = std::get<Tensor>(registers[*index].value);
      tensor = co_await to_host(tensor);
    }
    if (!fits(stage, registers, known.changing)) continue;
    known.variants.splice(known.variants.begin(), known.variants, variant);
    co_return known.variants.front();
  }
  co_return co_await add(entry, registers);
}

/// Whether the stage was traced for lengths and elements like these. Notes what has changed since.
bool Variants::fits(const Stage& stage, std::span<const Register> registers, Changes& changing) {
  bool same = true;
  for (const Stage::Read& read : stage.reads) {
    if (!read.tensor) continue;
    const Tensor& tensor = tensor_in(registers[read.index]);
    const uint64_t axes = changes(read.lengths, [&](size_t i) { return tensor.shape()[i]; });
    uint64_t elements = 0;
    if (!read.elements.empty() && tensor.size() != std::ssize(read.elements)) {
      same = false;
    } else {
      elements = changes(read.elements, [&](size_t i) { return element_of(tensor, i); });
    }
    if (axes == 0 && elements == 0) continue;
    changing[read.index].first |= axes;
    changing[read.index].second |= elements;
    same = false;
  }
  if (!same) return false;

  values_.clear();
  for (const auto& [index, is_element, position] : stage.symbol_sources) {
    const Tensor& tensor = tensor_in(registers[index]);
    values_.push_back(is_element ? element_of(tensor, position) : tensor.shape()[position]);
  }
  stage.graph->symbols.assign(values_);
  const auto holds = [&](const std::pair<RangeGuard, bool>& guard) {
    return guard.first.is_within([&](int index) { return tensor_in(registers[index]); }) ==
           guard.second;
  };
  return stage.graph->symbols.guards().hold() && std::ranges::all_of(stage.range_guards, holds);
}

Task<std::shared_ptr<Variant>> Variants::add(int entry, std::vector<Register>& registers) {
  auto& variants = entries_[entry].variants;
  if (!variants.empty() && context_.log.wants(LogLevel::Info)) {
    const std::string guard = variants.front()->stage.graph->symbols.guards().first_failure();
    context_.log.write(LogLevel::Info,
                       text("compiling again, as {} no longer holds",
                            guard.empty() ? "an assumption about an input" : guard));
  }
  for (const auto& [index, bits] : entries_[entry].changing) {
    registers[index].dynamic_axes |= bits.first;
    registers[index].dynamic_elements |= bits.second;
  }
  const bool takes_graphs = options_.primary->takes_graphs();
  if (takes_graphs) {
    for (Register& contents : registers) contents.dynamic_axes = 0;
  }
  std::shared_ptr<Variant> variant = co_await compile_variant(entry, registers);
  while (variant && takes_graphs) {
    const bool accepted = co_await variant->plan->build();
    if (accepted) break;
    variant = co_await compile_variant(entry, registers);
  }
  if (variant) variants.push_front(variant);
  if (variants.size() > kMaxVariants) variants.pop_back();
  while (takes_graphs && variants.size() > 1 &&
         context_.statistics->weight_bytes > kMaxGraphWeightBytes) {
    variants.pop_back();
  }
  co_return variant;
}

/// Tracing and the passes cannot wait. When they need something that takes waiting they throw, and
/// start again once it has come.
Task<std::shared_ptr<Variant>> Variants::compile_variant(int entry,
                                                         std::vector<Register>& registers) {
  while (true) {
    const Constant* needed_constant = nullptr;
    int needed_register = 0;
    try {
      Tracer tracer(*context_.constants, registers, model_.info().inputs,
                    options_.primary->takes_graphs());
      auto variant = std::make_shared<Variant>(model_.trace(tracer, entry));
      variant->literals = take_literals(variant->stage);
      Graph& graph = *variant->stage.graph;
      Schedule schedule = compile(graph, options_);
      // A graph provider's tensors have shapes of their own, so only a plan can make them.
      if (options_.primary->memory() && !options_.primary->takes_graphs()) {
        sort_inputs(schedule, *variant);
      }
      variant->plan =
          std::make_unique<Plan>(std::move(schedule), graph, *context_.statistics, pool_);
      ++context_.statistics->compiles;
      co_return variant;
    } catch (const NeedsConstant& need) {
      needed_constant = need.constant;
    } catch (const NeedsRegister& need) {
      needed_register = need.index;
    }
    if (needed_constant) {
      co_await context_.constants->make_resident(needed_constant);
      continue;
    }
    auto& tensor = std::get<Tensor>(registers[needed_register].value);
    if (!TensorAccess::buffer(tensor)->memory) co_return nullptr;
    tensor = co_await to_host(tensor);
  }
}

}  // namespace sanderling
