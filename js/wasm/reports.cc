#include "reports.h"

namespace sanderling::js {
namespace {

Value report_axis(const Axis& axis) { return axis.size ? Value(*axis.size) : Value(axis.name); }

Value report_tensor(const TensorInfo& tensor) {
  return Value::record({{"dataType", name_of(tensor.dtype)}, {"dims", Value::array(tensor.shape)}});
}

}  // namespace

Value report_value(const ValueInfo& value) {
  return Value::record(
      {{"name", value.name},
       {"type", value.sequence || value.is_map() ? Value() : name_of(value.dtype)},
       {"shape", value.shape ? Value::array(*value.shape, report_axis) : Value()}});
}

Value report_step(const StepInfo& step) {
  return Value::record({{"stage", step.stage},
                        {"provider", step.provider},
                        {"op", step.op},
                        {"kernel", step.kernel},
                        {"nodes", Value::array(step.nodes)},
                        {"type", step.type},
                        {"reason", step.reason}});
}

Value report_kernel(const KernelTime& kernel) {
  return Value::record({{"provider", kernel.provider},
                        {"node", kernel.node},
                        {"op", kernel.op},
                        {"kernel", kernel.kernel},
                        {"startMs", kernel.start_us / 1000},
                        {"durationMs", kernel.duration_us / 1000},
                        {"inputs", Value::array(kernel.operands, report_tensor)},
                        {"outputs", Value::array(kernel.results, report_tensor)}});
}

Value report_statistics(const Statistics& statistics) {
  return Value::record({{"runs", statistics.runs},
                        {"compiles", statistics.compiles},
                        {"binds", statistics.binds},
                        {"weightBytes", statistics.weight_bytes},
                        {"planBytes", statistics.plan_bytes},
                        {"buffers", statistics.buffers},
                        {"bindGroups", statistics.bind_groups},
                        {"pipelines", statistics.pipelines},
                        {"passes", statistics.passes},
                        {"dispatches", statistics.dispatches},
                        {"submits", statistics.submits},
                        {"readbacks", statistics.readbacks}});
}

}  // namespace sanderling::js
