#include "bindings.h"

namespace sanderling {

void bind_adapters(nb::module_& m) {
  nb::class_<AdapterFile>(m, "AdapterFile")
      .def(nb::init<>())
      .def_ro_static("format_version", &AdapterFile::kFormatVersion)
      .def_rw("parameters", &AdapterFile::parameters, nb::rv_policy::copy)
      .def_rw("adapter_version", &AdapterFile::adapter_version)
      .def_rw("model_version", &AdapterFile::model_version)
      .def_static("read", [](const nb::bytes& path) { return AdapterFile::read(path_of(path)); })
      .def("save",
           [](const AdapterFile& self, const nb::bytes& path) { self.save(path_of(path)); });

  nb::class_<LoraAdapter>(m, "LoraAdapter")
      .def_static("from_path",
                  [](const nb::bytes& path) {
                    const std::filesystem::path file = path_of(path);
                    const Unlocked unlocked;
                    return LoraAdapter(file);
                  })
      .def_static("from_bytes", [](const nb::bytes& contents) {
        const std::span bytes(static_cast<const std::byte*>(contents.data()), contents.size());
        const Unlocked unlocked;
        return LoraAdapter(bytes);
      });
}

}  // namespace sanderling
