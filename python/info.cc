// What the library tells of a model and of its runs.
#include "bindings.h"

namespace sanderling {

void bind_model(nb::module_& m) {
  nb::class_<Axis>(m, "Axis").def_ro("size", &Axis::size).def_ro("name", &Axis::name);
  nb::class_<ValueInfo>(m, "ValueInfo")
      .def_ro("name", &ValueInfo::name)
      .def_prop_ro("dtype", [](const ValueInfo& value) { return static_cast<int>(value.dtype); })
      .def_prop_ro("key_dtype",
                   [](const ValueInfo& value) { return static_cast<int>(value.key_dtype); })
      .def_ro("shape", &ValueInfo::shape)
      .def_ro("sequence", &ValueInfo::sequence)
      .def_ro("optional", &ValueInfo::optional);
  nb::class_<ModelInfo>(m, "ModelInfo")
      .def_ro("inputs", &ModelInfo::inputs)
      .def_ro("overridable_inputs", &ModelInfo::overridable_inputs)
      .def_ro("outputs", &ModelInfo::outputs)
      .def_ro("producer", &ModelInfo::producer)
      .def_ro("graph_name", &ModelInfo::graph_name)
      .def_ro("graph_description", &ModelInfo::graph_description)
      .def_ro("domain", &ModelInfo::domain)
      .def_ro("description", &ModelInfo::description)
      .def_ro("version", &ModelInfo::version)
      .def_ro("metadata", &ModelInfo::metadata);
}

void bind_reports(nb::module_& m) {
  nb::class_<DeviceInfo>(m, "DeviceInfo")
      .def_ro("device", &DeviceInfo::device)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("software", &DeviceInfo::software)
      .def_ro("details", &DeviceInfo::details);
  nb::class_<StepInfo>(m, "StepInfo")
      .def_ro("stage", &StepInfo::stage)
      .def_ro("provider", &StepInfo::provider)
      .def_ro("op", &StepInfo::op)
      .def_ro("kernel", &StepInfo::kernel)
      .def_ro("nodes", &StepInfo::nodes)
      .def_ro("type", &StepInfo::type)
      .def_ro("reason", &StepInfo::reason);
  nb::class_<KernelTime>(m, "KernelTime")
      .def_ro("provider", &KernelTime::provider)
      .def_ro("node", &KernelTime::node)
      .def_ro("op", &KernelTime::op)
      .def_ro("kernel", &KernelTime::kernel)
      .def_ro("start_us", &KernelTime::start_us)
      .def_ro("duration_us", &KernelTime::duration_us);
  nb::class_<Statistics>(m, "Statistics")
      .def_ro("runs", &Statistics::runs)
      .def_ro("compiles", &Statistics::compiles)
      .def_ro("binds", &Statistics::binds)
      .def_ro("weight_bytes", &Statistics::weight_bytes)
      .def_ro("plan_bytes", &Statistics::plan_bytes)
      .def_ro("buffers", &Statistics::buffers)
      .def_ro("bind_groups", &Statistics::bind_groups)
      .def_ro("pipelines", &Statistics::pipelines)
      .def_ro("passes", &Statistics::passes)
      .def_ro("dispatches", &Statistics::dispatches)
      .def_ro("submits", &Statistics::submits)
      .def_ro("readbacks", &Statistics::readbacks);
}

}  // namespace sanderling
