// What Sanderling reports about devices, models and runs.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sanderling/tensor.h"

namespace sanderling {

const char* version();

struct DeviceInfo {
  Device device;
  std::string name;
  /// A GPU that the CPU emulates: right, but slow.
  bool software = false;
  /// Back end, features and limits, for people to read.
  std::map<std::string, std::string> details;
};

/// The CPU, then each WebGPU adapter, then each CUDA device if NVIDIA's libraries are there.
std::vector<DeviceInfo> devices();

/// Runs a WebGPU adapter's self-check now, whatever is remembered of it. For each family of kernels
/// that the adapter offers, gives "passed" or what went wrong. Other devices have no check.
std::map<std::string, std::string> check_device(const DeviceInfo& device);

/// One axis of a model's input or output: a fixed size, a name, or neither.
struct Axis {
  std::optional<int64_t> size;
  std::string name;
};

struct ValueInfo {
  std::string name;
  DType dtype = DType::Undefined;
  /// Absent if the model does not declare a rank.
  std::optional<std::vector<Axis>> shape;
  bool sequence = false;
  bool optional = false;
  /// Set for a map, whose values are of `dtype`. A map is passed as two tensors: its keys [k] and
  /// its values [k]. A `sequence` of maps shares its keys, and has values [n, k].
  DType key_dtype = DType::Undefined;

  bool is_map() const { return key_dtype != DType::Undefined; }
};

struct NodeInfo {
  std::string name;
  std::string op_type;
  std::vector<std::string> outputs;
};

struct ModelInfo {
  /// The inputs that a run needs.
  std::vector<ValueInfo> inputs;
  /// Inputs that have a default in the model, which a run may replace.
  std::vector<ValueInfo> overridable_inputs;
  std::vector<ValueInfo> outputs;
  /// The main graph's nodes, in the order of execution.
  std::vector<NodeInfo> nodes;
  uint64_t weight_bytes = 0;
  std::map<std::string, int64_t> opsets;
  std::string producer, graph_name, graph_description, domain, description;
  int64_t version = 0;
  std::map<std::string, std::string> metadata;
};

/// One step of a compiled plan.
struct StepInfo {
  int stage = 0;
  std::string provider;
  /// The core op and what is fused into it, such as "MatMul+Add+Gelu".
  std::string op;
  /// The variant that the provider chose.
  std::string kernel;
  /// The model's nodes that it computes.
  std::vector<std::string> nodes;
  /// Its result, such as "float32[batch, 384]".
  std::string type;
  /// Why it is not on the session's first provider. Empty if it is.
  std::string reason;
};

struct TensorInfo {
  DType dtype = DType::Undefined;
  std::vector<int64_t> shape;
};

struct KernelTime {
  std::string provider, node, op, kernel;
  /// The start counts from the start of the run.
  double start_us = 0, duration_us = 0;
  /// What it read and wrote, in its own layout.
  std::vector<TensorInfo> operands, results;
};

/// Counts since the session was created, and the bytes it holds now.
struct Statistics {
  uint64_t runs = 0, compiles = 0, binds = 0;
  uint64_t weight_bytes = 0, plan_bytes = 0;
  /// GPU work.
  uint64_t buffers = 0, bind_groups = 0, pipelines = 0;
  uint64_t passes = 0, dispatches = 0, submits = 0, readbacks = 0;
};

}  // namespace sanderling
