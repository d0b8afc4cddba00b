#include "providers/cpu/provider.h"

#include "providers/cpu/executable.h"
#include "providers/cpu/simd/tiles.h"

namespace sanderling::cpu {
namespace {

class CpuProvider : public Provider {
 public:
  explicit CpuProvider(const ProviderContext& context) : resources_(context) {}

  const DeviceInfo& device() const override { return device_; }
  std::shared_ptr<DeviceMemory> memory() const override { return nullptr; }
  Queue* queue() override { return nullptr; }
  void vacate() override { resources_.workspaces.vacate(); }

  std::optional<std::string> declines(const Node& node) const override {
    if (node.own_operands == 0) return {};
    const DType type = node.operands[0].dtype();
    const auto* experts = node.as<op::ExpertMatMul>();
    const auto* blocks = experts ? &experts->product : node.as<op::BlockMatMul>();
    if (blocks && (blocks->norm || !blocks->prologue.empty())) return "it takes no prologue";
    if (node.as<op::Quantize>()) return "its pieces are as quick";
    if (node.as<op::Norm>() && node.own_operands == 2) return "it takes no residual";
    const bool composite =
        blocks || node.as<op::Softmax>() || node.as<op::Norm>() || node.as<op::Attention>();
    if (composite && type == DType::F64) return "it has no float64 kernel";
    // The kernels would widen these in every run, and the runtime widens their weights once.
    const bool has_weights = blocks || node.as<op::MatMul>() || node.as<op::Conv>() ||
                             node.as<op::ConvTranspose>() || node.as<op::Recurrent>();
    if (has_weights && is_narrow_float(type))
      return text("it multiplies {} in float32", name_of(type));
    return {};
  }

  // A kernel that needs another layout stages it by itself.
  bool reads(const Node&, int, const Layout&) const override { return true; }
  bool writes(const Node&, const Layout&) const override { return true; }

  CompiledRegion compile(const Region& region) override {
    return [this, &region] { return make_executable(region, resources_); };
  }

 private:
  DeviceInfo device_ = device_info();
  Resources resources_;
};

}  // namespace

DeviceInfo device_info() {
  const char* target = tile_kernels().target;
  return {.device = {DeviceKind::Cpu, 0},
          .name = text("CPU ({})", target),
          .details = {{"simd", target}, {"threads", text("{}", available_cores())}}};
}

std::unique_ptr<Provider> make_provider(const ProviderContext& context) {
  return std::make_unique<CpuProvider>(context);
}

}  // namespace sanderling::cpu
