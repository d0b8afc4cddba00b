#include "providers/webnn/web/executable.h"

#include <chrono>

#include "graph/shape_arithmetic.h"
#include "passes/rewrite.h"
#include "providers/webnn/web/description.h"

namespace sanderling::webnn {
namespace {

class GraphExecutable : public Executable {
 public:
  GraphExecutable(const Region& region, Queue& queue, const ProviderContext& context)
      : region_(region), queue_(queue), context_(context) {}

  ~GraphExecutable() override {
    if (graph_.exists()) graph_["native"].call("destroy");
    context_.statistics->weight_bytes -= weight_bytes_;
  }

  Task<bool> build() override {
    const js::Value& bridge = memory_.bridge;
    std::string refusal;
    try {
      co_await build_graph();
      co_return true;
    } catch (const Error& error) {
      // That is the code of whatever JavaScript throws by itself.
      if (error.code() != ErrorCode::Internal) throw;
      refusal = error.what();
    }
    const auto question = [&](const Step& step) { return question_about(*step.node, bridge); };
    const js::Value learnt =
        co_await bridge.call("blame", {js::Value::array(region_.steps, question), refusal});
    if (learnt.flag()) co_return false;
    fail(ErrorCode::DeviceFailure, "WebNN cannot build the graph: {}", refusal);
  }

  Task<> bind() override { co_return; }

  Task<> run(const RunContext& context) override {
    const auto start = std::chrono::steady_clock::now();
    const auto input_slot = [&](const Input& input) {
      if (!input.literal) return slot_of(*context.buffers[input.storage]);
      queue_.upload(tensor_of(*input.literal).bytes(), *input.buffer);
      return slot_of(*input.buffer);
    };
    const auto output_slot = [&](int storage) { return slot_of(*context.buffers[storage]); };
    const js::Value made = co_await memory_.bridge.call(
        "dispatch",
        {graph_, js::Value::array(inputs_, input_slot), js::Value::array(outputs_, output_slot)});
    context_.statistics->buffers += made.integer();
    ++context_.statistics->dispatches;
    if (!context.times) co_return;

    const std::shared_ptr<Buffer> probe = allocate_host(region_.storages[outputs_[0]].bytes());
    const Download download{context.buffers[outputs_[0]].get(), {probe->host, probe->size}};
    co_await queue_.finish({&download, 1});
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    context.times->push_back({0, kernel_name(0), 0, time.count()});
  }

  std::string kernel_name(int) const override {
    return text("graph of {} steps", region_.steps.size());
  }

 private:
  /// A storage, or a small tensor that the host computes in each run.
  struct Input {
    int storage = -1;
    const op::Literal* literal = nullptr;
    std::shared_ptr<Buffer> buffer;
  };

  /// Returns the places of the outputs.
  std::vector<int> describe(Description& description) {
    std::vector<int> places;
    inputs_.clear();
    outputs_.clear();
    for (const Step& step : region_.steps) {
      const std::vector<int> results = description.add(*step.node);
      while (inputs_.size() < description.inputs.size()) {
        inputs_.push_back(input_for(description.inputs[inputs_.size()], step));
      }
      for (size_t i = 0; i < results.size(); ++i) {
        if (!region_.storages[step.results[i].storage].external) continue;
        outputs_.push_back(step.results[i].storage);
        places.push_back(results[i]);
      }
    }
    return places;
  }

  Input input_for(Value value, const Step& reader) {
    if (const auto* literal = value.as<op::Literal>()) {
      return {.literal = literal, .buffer = queue_.allocate(Storage::bytes_of(value.type()))};
    }
    const auto operand = std::ranges::find(reader.node->operands, value, without_views);
    return {reader.operands[operand - reader.node->operands.begin()].storage};
  }

  Task<> build_graph() {
    Description description(memory_.bridge);
    const std::vector<int> outputs = describe(description);
    const Uses uses(*region_.graph);
    const js::Value draft = memory_.bridge.call("draft");
    uint64_t weight_bytes = 0;
    for (const auto& [record, value] : description.operations) {
      const bool shared = value && uses.of(value) > 1;
      if (!value || !value.constant()) {
        draft.call("add", {record, shared});
        if (value && (value.as<op::Gather>() || value.as<op::Scatter>())) {
          draft.call("nameLast", {describe_origin(*value.node)});
        }
        continue;
      }
      const Tensor elements = co_await context_.constants->load(value.constant());
      draft.call("add", {record, shared, js::Value::view(elements.bytes())});
      weight_bytes += elements.bytes().size();
    }
    graph_ = co_await draft.call("build", {js::Value::array(outputs)});
    weight_bytes_ = weight_bytes;
    context_.statistics->weight_bytes += weight_bytes;
    ++context_.statistics->pipelines;
    ++context_.statistics->binds;
  }

  const Region& region_;
  Queue& queue_;
  Memory& memory_ = static_cast<Memory&>(*queue_.memory);
  const ProviderContext& context_;
  js::Value graph_;
  std::vector<Input> inputs_;
  std::vector<int> outputs_;  // storages
  uint64_t weight_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Executable> make_executable(const Region& region, Queue& queue,
                                            const ProviderContext& context) {
  return std::make_unique<GraphExecutable>(region, queue, context);
}

}  // namespace sanderling::webnn
