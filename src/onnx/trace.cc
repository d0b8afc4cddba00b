// Walks a script, building the graph of one stage.
#include <map>
#include <set>

#include "onnx/script.h"

namespace sanderling::onnx {
namespace {

class Walk {
 public:
  Walk(const Script& script, Tracer& tracer, int entry)
      : script_(script), tracer_(tracer), entry_(entry), next_scratch_(script.register_count) {}

  Stage run() {
    const int end = static_cast<int>(script_.steps.size());
    int at = entry_;
    for (bool starting = true; at != end; starting = false) {
      const Step& step = script_.steps[at];
      if (step.kind == Step::Header && !starting) break;
      try {
        const int next = take(step, at);
        if (call_) return stop_to_call(at);
        at = next;
      } catch (const NeedsComputing&) {
        if (!starting) break;
        fail(ErrorCode::Unsupported, "{}: an input is too large to serve as a shape or a setting",
             describe_site(*step.site));
      }
    }
    return stop_before(at);
  }

 private:
  // Returns the step that follows.
  int take(const Step& step, int at) {
    std::vector<std::optional<Item>> inputs;
    inputs.reserve(step.inputs.size());
    for (const int index : step.inputs) inputs.push_back(item_of(index));
    switch (step.kind) {
      case Step::Move:
        for (size_t i = 0; i < inputs.size(); ++i) {
          defined_[step.outputs[i]] = inputs[i].value_or(Item());
        }
        return at + 1;
      case Step::Header: return at + 1;
      case Step::Jump: return step.target;
      default: return lower(step, std::move(inputs)) ? at + 1 : step.target;
    }
  }

  // Returns false for a Branch that leaves.
  bool lower(const Step& step, std::vector<std::optional<Item>> inputs) {
    std::vector<bool> wanted;
    for (const int index : step.outputs) wanted.push_back(index != kAbsent);
    Context node(*step.site, tracer_, std::move(inputs), std::move(wanted));
    tracer_.graph().origins = {&step.site->origin};
    try {
      if (step.kind == Step::Branch) return node.decide(0);
      step.lower(node);
      call_ = std::move(node.call());
      replacements_ = node.replacements();
      for (int i = 0; !call_ && i < node.output_count(); ++i) {
        if (node.wants(i)) defined_[step.outputs[i]] = node.take_output(i);
      }
      return true;
    } catch (const Error& error) {
      const std::string given = node.describe_inputs();
      fail(error.code(), "{}: {}{}", describe_site(*step.site), error.what(),
           given.empty() ? "" : "; its inputs are " + given);
    }
  }

  std::optional<Item> item_of(int index) {
    if (index == kAbsent) return std::nullopt;
    const Variable& variable = script_.variables[index];
    if (variable.constant) return constant(tracer_.graph(), variable.constant);
    const auto found = defined_.find(index);
    return found == defined_.end() ? Stored{variable.home} : found->second;
  }

  Stage stop_before(int at) { return finish(at, save_live_values(at)); }

  Stage stop_to_call(int at) {
    // A stage has one call. If lists need it, the node waits for the next stage.
    if (std::optional<Call> packing = save_live_values(at)) return finish(at, std::move(packing));
    const Step& step = script_.steps[at];
    call_->origin = &step.site->origin;
    for (int i = 0; i < std::ssize(step.inputs); ++i) {
      const int index = step.inputs[i];
      if (index != kAbsent && script_.variables[index].constant) {
        replacements_.emplace(i, std::get<Value>(*item_of(index)));
      }
      const int home = home_of(index);
      call_->arguments.push_back(replacements_.contains(i) ? to_scratch(replacements_[i]) : home);
    }
    for (const int index : step.outputs) call_->results.push_back(home_of(index));
    return finish(at + 1, std::move(call_));
  }

  int home_of(int index) {
    if (index == kAbsent) return kAbsent;
    occupied_.insert(script_.variables[index].home);
    return script_.variables[index].home;
  }

  int to_scratch(Value value) {
    tracer_.write(next_scratch_, value);
    occupied_.insert(next_scratch_);
    return next_scratch_++;
  }

  // Returns the call that makes sequences of the lists among them, if there are any.
  std::optional<Call> save_live_values(int at) {
    Call packing{.computes = false};
    std::vector<size_t> lengths;
    for (const auto& [index, item] : defined_) {
      const Variable& variable = script_.variables[index];
      if (!variable.live_before(at)) continue;
      if (const auto* list = std::get_if<List>(&item)) {
        for (const Value value : *list) packing.arguments.push_back(to_scratch(value));
        packing.results.push_back(variable.home);
        lengths.push_back(list->size());
      } else {
        save(variable, item);
      }
    }
    if (lengths.empty()) return std::nullopt;
    packing.origin = &kPacking;
    packing.function = [lengths](std::span<AnyValue> elements) {
      std::vector<AnyValue> sequences;
      for (const size_t length : lengths) {
        std::vector<Tensor> sequence;
        for (AnyValue& element : elements.first(length)) {
          sequence.push_back(std::get<Tensor>(element));
        }
        sequences.emplace_back(std::move(sequence));
        elements = elements.subspan(length);
      }
      return sequences;
    };
    return packing;
  }

  void save(const Variable& variable, const Item& item) {
    if (const auto* value = std::get_if<Value>(&item)) {
      tracer_.write(variable.home, *value, variable.varies);
    } else if (const auto* stored = std::get_if<Stored>(&item)) {
      if (stored->index != variable.home) tracer_.move(variable.home, stored->index);
    } else {
      tracer_.move(variable.home, kAbsent);
    }
  }

  Stage finish(int next, std::optional<Call> call) {
    for (const Variable& variable : script_.variables) {
      if (variable.live_before(entry_)) occupied_.insert(variable.home);
    }
    for (const Variable& variable : script_.variables) {
      if (variable.live_before(next)) occupied_.erase(variable.home);
    }
    for (const int index : occupied_) tracer_.release(index);
    return tracer_.finish(next == std::ssize(script_.steps) ? Stage::kEnd : next, std::move(call));
  }

  static inline const Origin kPacking{"sequences", "SequenceConstruct"};

  const Script& script_;
  Tracer& tracer_;
  const int entry_;
  std::map<int, Item> defined_;  // the variables that this stage has set
  std::optional<Call> call_;
  std::map<int, Value> replacements_;  // of its arguments
  std::set<int> occupied_;             // registers to release, unless a later step needs them
  int next_scratch_;
};

}  // namespace

Stage trace(const Script& script, Tracer& tracer, int entry) {
  return Walk(script, tracer, entry).run();
}

}  // namespace sanderling::onnx
