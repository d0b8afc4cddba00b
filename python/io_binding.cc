// Values that stay where they are, and the bindings that name them.
#include <bit>

#include "bindings.h"

namespace sanderling {

using namespace nb::literals;

void bind_io_binding(nb::module_& m) {
  using Access = SharedValue::Access;
  nb::class_<SharedValue>(m, "SharedValue")
      .def_static(
          "of",
          [](AnyValue value, bool read_only) {
            return SharedValue(std::move(value), read_only ? Access::ReadOnly : Access::ReadWrite);
          },
          "value"_a.none(), "read_only"_a = false)
      .def_static("at",
                  [](uint8_t dtype, std::vector<int64_t> shape, Device device, uintptr_t address) {
                    return SharedValue::at(static_cast<DType>(dtype), std::move(shape), device,
                                           std::bit_cast<void*>(address));
                  })
      .def("get", &SharedValue::get)
      .def("read_only", &SharedValue::read_only)
      .def("tensor", &SharedValue::tensor)
      .def("settled", &SharedValue::settled, WithoutGil())
      .def(
          "address",
          [](const SharedValue& value) { return std::bit_cast<uintptr_t>(value.address()); },
          WithoutGil())
      .def("assign", &SharedValue::assign, WithoutGil());

  nb::class_<IoBinding>(m, "IoBinding")
      .def(nb::init<const Held<Session>&>())
      .def("bind_input", &IoBinding::bind_input)
      .def("bind_output", nb::overload_cast<const std::string&, Device>(&IoBinding::bind_output))
      .def("bind_output",
           nb::overload_cast<const std::string&, const SharedValue&>(&IoBinding::bind_output))
      .def("clear_inputs", &IoBinding::clear_inputs)
      .def("clear_outputs", &IoBinding::clear_outputs)
      .def("synchronize_inputs", &IoBinding::synchronize_inputs, WithoutGil())
      .def("synchronize_outputs", &IoBinding::synchronize_outputs, WithoutGil())
      .def("outputs", &IoBinding::outputs);
}

}  // namespace sanderling
