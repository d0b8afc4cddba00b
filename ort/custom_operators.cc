#include "ort/custom_operators.h"

#include <algorithm>

#include "ort/library.h"
#include "ort/loader.h"
#include "ort/tables.h"
#include "sanderling/error.h"

struct OrtCustomOpDomain {
  std::string name;
  std::vector<const OrtCustomOp*> operators;
};

struct OrtKernelContext {
  const OrtKernelInfo& info;
  std::vector<std::optional<OrtValue>> inputs, outputs;
};

namespace sanderling::ort {
namespace {

// The versions that added members to OrtCustomOp. An older operator's struct ends before them.
constexpr uint32_t kFirstWithOptionals = 8, kFirstWithStatus = 16, kFirstWithOpsets = 17;

/// An operator's inputs, or its outputs.
struct Parameters {
  static Parameters inputs_of(const OrtCustomOp& op) {
    return {op, op.GetInputTypeCount(&op), op.GetInputType, &OrtCustomOp::GetInputCharacteristic};
  }
  static Parameters outputs_of(const OrtCustomOp& op) {
    return {op, op.GetOutputTypeCount(&op), op.GetOutputType,
            &OrtCustomOp::GetOutputCharacteristic};
  }

  OrtCustomOpInputOutputCharacteristic kind(size_t index) const {
    return op.version < kFirstWithOptionals ? INPUT_OUTPUT_REQUIRED : (op.*get_kind)(&op, index);
  }
  /// The last stands for any further ones. Undefined is any type.
  DType type(size_t index) const {
    const ElementType type = get_type(&op, std::min(index, count - 1));
    return type == ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED ? DType::Undefined : dtype_for(type);
  }
  bool allow(std::span<const ValueInfo> values) const {
    for (size_t i = 0; i < count; ++i) {
      const bool is_given = i < values.size() && !values[i].name.empty();
      if (!is_given && kind(i) == INPUT_OUTPUT_REQUIRED) return false;
    }
    return values.size() <= count || (count > 0 && kind(count - 1) == INPUT_OUTPUT_VARIADIC);
  }

  const OrtCustomOp& op;
  size_t count;
  decltype(OrtCustomOp::GetInputType) get_type;
  decltype(&OrtCustomOp::GetInputCharacteristic) get_kind;
};

bool suits(const OrtCustomOp& op, const CustomNode& node) {
  if (op.version >= kFirstWithOpsets) {
    if (op.GetStartVersion && node.opset < op.GetStartVersion(&op)) return false;
    if (op.GetEndVersion && node.opset > op.GetEndVersion(&op)) return false;
  }
  return Parameters::inputs_of(op).allow(node.inputs) &&
         Parameters::outputs_of(op).allow(node.outputs);
}

/// An operator may throw anything, and a run names its node only for an Error.
void call_foreign(const std::function<void()>& work) { check(attempt(work)); }

/// One operator's kernel for one node.
class Kernel {
 public:
  explicit Kernel(OrtKernelInfo info) : info_(std::move(info)), op_(*info_.op) {}
  Kernel(const Kernel&) = delete;
  ~Kernel() {
    if (state_) op_.KernelDestroy(*state_);
  }

  void* create() {
    const std::lock_guard lock(mutex_);
    if (state_) return *state_;
    void* state = nullptr;
    call_foreign([&] {
      if (op_.version >= kFirstWithStatus && op_.CreateKernelV2) {
        return check(op_.CreateKernelV2(&op_, &api(), &info_, &state));
      }
      state = op_.CreateKernel(&op_, &api(), &info_);
    });
    return state_.emplace(state);
  }

  bool takes(std::span<const AnyValue> inputs) const {
    const Parameters declared = Parameters::inputs_of(op_);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (std::holds_alternative<std::vector<Tensor>>(inputs[i])) return false;
      const auto* tensor = std::get_if<Tensor>(&inputs[i]);
      if (!tensor && declared.kind(std::min(i, declared.count - 1)) == INPUT_OUTPUT_REQUIRED) {
        return false;
      }
      const DType type = declared.type(i);
      if (tensor && type != DType::Undefined && type != tensor->dtype()) return false;
    }
    return true;
  }

  std::vector<AnyValue> compute(std::span<const AnyValue> inputs) {
    OrtKernelContext context{info_};
    for (const AnyValue& input : inputs) {
      const auto* tensor = std::get_if<Tensor>(&input);
      context.inputs.push_back(tensor ? std::optional(value_of(*tensor)) : std::nullopt);
    }
    context.outputs.resize(info_.node.outputs.size());
    void* state = create();
    call_foreign([&] {
      if (op_.version >= kFirstWithStatus && op_.KernelComputeV2) {
        return check(op_.KernelComputeV2(state, &context));
      }
      op_.KernelCompute(state, &context);
    });
    std::vector<AnyValue> results;
    for (const auto& output : context.outputs) {
      results.push_back(output ? native_of(*output) : AnyValue());
    }
    return results;
  }

 private:
  const OrtKernelInfo info_;
  const OrtCustomOp& op_;
  std::mutex mutex_;
  std::optional<void*> state_;
};

/// Operators may share a name and differ in their types, which only a run knows.
CustomKernel make_kernel(std::span<const OrtCustomOp* const> overloads, const CustomNode& node,
                         const OrtLogger& logger, const Settings& config) {
  std::vector<std::shared_ptr<Kernel>> kernels;
  for (const OrtCustomOp* op : overloads) {
    if (!suits(*op, node)) continue;
    kernels.push_back(std::make_shared<Kernel>(OrtKernelInfo{op, node, logger, config}));
  }
  if (kernels.empty()) {
    fail(ORT_INVALID_GRAPH,
         "the custom operator does not take {} inputs and {} outputs at opset {}",
         node.inputs.size(), node.outputs.size(), node.opset);
  }
  if (kernels.size() == 1) kernels[0]->create();
  return [kernels](std::span<const AnyValue> inputs) {
    for (const std::shared_ptr<Kernel>& kernel : kernels) {
      if (kernel->takes(inputs)) return kernel->compute(inputs);
    }
    fail(ORT_INVALID_ARGUMENT, "the custom operator does not take inputs of these types");
  };
}

/// An output of any type has the one that the model declares, or else that of an input of any type.
DType type_of_output(const OrtKernelContext& context, size_t index) {
  if (const DType type = context.info.output_type(index); type != DType::Undefined) return type;
  const Parameters declared = Parameters::inputs_of(*context.info.op);
  for (size_t i = 0; i < context.inputs.size(); ++i) {
    if (context.inputs[i] && declared.type(i) == DType::Undefined)
      return (*context.inputs[i])->type;
  }
  fail(ORT_INVALID_GRAPH, "neither the operator nor the model gives the type of output {}", index);
}

void register_from(void* library, OrtSessionOptions& options, const char* function) {
  const auto add = reinterpret_cast<RegisterCustomOpsFn>(find_symbol(library, function));
  if (!add) fail(ORT_FAIL, "cannot find a function: {}", loader_error(function));
  call_foreign([&] { check(add(&options, sanderling_ort_api_base())); });
}

void* register_library(OrtSessionOptions& options, Path path) {
  void* library = open_library(path);
  if (!library) fail(ORT_NO_SUCHFILE, "cannot load custom operators: {}", loader_error(path));
  register_from(library, options, "RegisterCustomOps");
  return library;
}

void add_contexts(OrtApi& api) {
  using Context = const OrtKernelContext&;
  api.KernelContext_GetInputCount =
      Guarded([](Context context, size_t& out) { out = context.inputs.size(); });
  api.KernelContext_GetOutputCount =
      Guarded([](Context context, size_t& out) { out = context.outputs.size(); });
  api.KernelContext_GetInput = Guarded([](Context context, size_t index, const OrtValue*& out) {
    out =
        index < context.inputs.size() && context.inputs[index] ? &*context.inputs[index] : nullptr;
  });
  api.KernelContext_GetOutput = Guarded([](OrtKernelContext& context, size_t index,
                                           const int64_t* lengths, size_t rank, OrtValue*& out) {
    out = nullptr;
    if (index >= context.outputs.size() || context.info.node.outputs[index].name.empty()) return;
    const std::vector<int64_t> shape(given(lengths, rank).data(), lengths + rank);
    std::optional<OrtValue>& output = context.outputs[index];
    if (!output) output = allocate_value(allocator_of({}), type_of_output(context, index), shape);
    require((*output)->shape == shape, "output {} has been given another shape already", index);
    out = &*output;
  });
  api.KernelContext_GetPreallocatedOutput =
      Guarded([](Context, size_t, OrtValue*& out) { out = nullptr; });
  api.KernelContext_GetGPUComputeStream = Guarded([](Context, void*& out) { out = nullptr; });
  api.KernelContext_GetSyncStream = Guarded([](Context, OrtSyncStream*& out) { out = nullptr; });
  api.KernelContext_GetLogger =
      Guarded([](Context context, const OrtLogger*& out) { out = &context.info.logger; });
  api.KernelContext_GetAllocator =
      Guarded([](Context, const OrtMemoryInfo& place, OrtAllocator*& out) {
        out = &allocator_of(place.device());
      });
  api.KernelContext_GetScratchBuffer =
      Guarded([](Context, const OrtMemoryInfo& place, size_t bytes, void*& out) {
        out = allocate(allocator_of(place.device()), bytes);
      });
  api.KernelContext_ParallelFor =
      Guarded([](Context, void (*work)(void*, size_t), size_t count, size_t, void* state) {
        for (size_t i = 0; i < count; ++i) given(work)(state, i);
      });
}

}  // namespace

std::vector<CustomOperator> custom_operators_of(const OrtSessionOptions& options,
                                                const OrtLogger& logger) {
  std::map<std::pair<std::string, std::string>, std::vector<const OrtCustomOp*>> by_name;
  for (const OrtCustomOpDomain* domain : options.domains) {
    for (const OrtCustomOp* op : domain->operators) {
      const char* provider = op->GetExecutionProviderType(op);
      if (provider && std::string_view(provider) != provider_name(DeviceKind::Cpu)) continue;
      auto& overloads = by_name[{domain->name == "ai.onnx" ? "" : domain->name, op->GetName(op)}];
      if (!std::ranges::count(overloads, op)) overloads.push_back(op);
    }
  }
  const auto config = std::make_shared<Settings>(options.native.config);
  std::vector<CustomOperator> operators;
  for (const auto& [name, overloads] : by_name) {
    operators.push_back(
        {name.first, name.second, [overloads, logger, config](const CustomNode& node) {
           return make_kernel(overloads, node, logger, *config);
         }});
  }
  return operators;
}

std::vector<CustomOperator> load_custom_operators(std::span<const std::filesystem::path> libraries,
                                                  const SessionOptions& options) {
  OrtSessionOptions registered{.native = {.config = options.config}};
  for (Path path : libraries) register_library(registered, path);
  return custom_operators_of(registered, {static_cast<OrtLoggingLevel>(options.log_level)});
}

void add_custom_operators(OrtApi& api) {
  using Domain = OrtCustomOpDomain;
  add_contexts(api);
  api.CreateCustomOpDomain = Guarded([](Text name, Domain*& out) { out = new Domain{name}; });
  api.ReleaseCustomOpDomain = kDelete;
  api.CustomOpDomain_Add =
      Guarded([](Domain& domain, const OrtCustomOp& op) { domain.operators.push_back(&op); });
  api.AddCustomOpDomain = Guarded(
      [](OrtSessionOptions& options, const Domain& domain) { options.domains.push_back(&domain); });
  api.RegisterCustomOpsLibrary = Guarded([](OrtSessionOptions& options, Path path, void*& handle) {
    handle = register_library(options, path);
  });
  api.RegisterCustomOpsLibrary_V2 =
      Guarded([](OrtSessionOptions& options, Path path) { register_library(options, path); });
  api.RegisterCustomOpsUsingFunction = Guarded([](OrtSessionOptions& options, Text function) {
    register_from(nullptr, options, function.c_str());
  });
}

}  // namespace sanderling::ort

using sanderling::DType;

DType OrtKernelInfo::input_type(size_t index) const {
  const DType type = sanderling::ort::Parameters::inputs_of(*op).type(index);
  return type == DType::Undefined ? node.inputs[index].dtype : type;
}

DType OrtKernelInfo::output_type(size_t index) const {
  const DType type = sanderling::ort::Parameters::outputs_of(*op).type(index);
  return type == DType::Undefined ? node.outputs[index].dtype : type;
}
