#include "providers/webnn/web/provider.h"

#include "providers/webnn/web/description.h"
#include "providers/webnn/web/executable.h"

namespace sanderling::webnn {
namespace {

std::optional<std::string> reason_in(const js::Value& answer) {
  return answer.exists() ? std::optional(answer.string()) : std::nullopt;
}

class GraphProvider : public Provider {
 public:
  GraphProvider(const ProviderContext& context, std::string name, std::shared_ptr<Memory> memory)
      : context_(context), info_{memory->device(), std::move(name)}, memory_(std::move(memory)) {}

  const DeviceInfo& device() const override { return info_; }
  std::shared_ptr<DeviceMemory> memory() const override { return memory_; }
  Queue* queue() override { return queue_.get(); }
  bool takes_graphs() const override { return true; }

  std::optional<std::string> declines(const Node& node) const override {
    // Describing it would pin its dimensions for nothing.
    if (node.as<op::Host>()) return "only the CPU computes it";
    if (node.as<op::ExpertMatMul>() || node.as<op::LinearAttention>() || node.as<op::Quantize>())
      return "WebNN lacks it";
    if (node.as<op::Norm>() && node.own_operands == 2) return "a norm takes no residual";
    return reason_in(memory_->bridge.call("objection", {question_about(node, memory_->bridge)}));
  }

  std::optional<std::string> declines_transfer(const TensorType& type, bool inward) const override {
    return reason_in(memory_->bridge.call(
        "transferObjection",
        {name_of(type.dtype), lengths_of(type.shape), inward ? "input" : "output"}));
  }

  bool reads(const Node&, int, const Layout&) const override { return true; }
  bool writes(const Node&, const Layout&) const override { return false; }

  CompiledRegion compile(const Region& region) override {
    return [this, &region] { return make_executable(region, *queue_, context_); };
  }

 private:
  ProviderContext context_;
  DeviceInfo info_;
  std::shared_ptr<Memory> memory_;
  std::unique_ptr<Queue> queue_ = memory_->open_queue(*context_.statistics);
};

}  // namespace

std::unique_ptr<Provider> make_provider(const ProviderContext& context, std::string name,
                                        std::shared_ptr<Memory> memory) {
  return std::make_unique<GraphProvider>(context, std::move(name), std::move(memory));
}

}  // namespace sanderling::webnn
