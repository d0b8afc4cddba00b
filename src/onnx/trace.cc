// Walks a script, building the graph of one stage.
#include <map>
#include <set>

#include "base/breath.h"
#include "onnx/script.h"

namespace sanderling::onnx {
namespace {

class Walk {
 public:
  Walk(const Script& script, Tracer& tracer, int entry)
      : script_(script), tracer_(tracer), entry_(entry), next_scratch_(script.register_count) {}

  Task<Stage> run() {
    const int end = static_cast<int>(script_.steps.size());
    int at = entry_;
    for (bool starting = true; at != end; starting = false) {
      const Step& step = script_.steps[at];
      if (step.kind == Step::Header && !starting) break;
      co_await breathe();
      try {
        const int next = take(step, at);
        if (call_) co_return stop_to_call(at);
        forget_spent_lists(step, at);
        at = next;
      } catch (const NeedsComputing&) {
        if (!starting) break;
        fail(ErrorCode::Unsupported, "{}: an input is too large to serve as a shape or a setting",
             describe_site(*step.site));
      }
    }
    co_return stop_before(at);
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
      case Step::Rehearse: rehearse(step); return at + 1;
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

  void rehearse(const Step& step) {
    const int header = step.target;
    int at = header;
    while (script_.steps[at].kind != Step::Branch) ++at;
    std::map<int, Item> carried;  // which must stay as they are
    for (++at; at != script_.steps[header].target; at = try_to_take(at)) {
      for (const int index : script_.steps[at].outputs) {
        if (index == kAbsent || !script_.variables[index].live_before(header)) continue;
        carried.emplace(index, *item_of(index));
      }
    }
    for (auto& [index, item] : carried) defined_[index] = std::move(item);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      defined_[step.outputs[i]] = defined_[step.inputs[i]];
    }
  }

  // What cannot be traced gives nothing. A branch that cannot be decided takes its first side, and
  // an inner loop has no rounds either.
  int try_to_take(int at) {
    const Step& step = script_.steps[at];
    if (step.kind == Step::Header) return step.target + 1;
    try {
      const int next = take(step, at);
      if (!std::exchange(call_, std::nullopt)) return next;
    } catch (const Error&) {           // NOLINT(bugprone-empty-catch)
    } catch (const NeedsComputing&) {  // NOLINT(bugprone-empty-catch)
    }
    for (const int index : step.outputs) {
      if (index != kAbsent) defined_[index] = Item();
    }
    return at + 1;
  }

  // A chain of insertions would otherwise keep a list of every length.
  void forget_spent_lists(const Step& step, int at) {
    for (const int index : step.inputs) {
      if (index == kAbsent || script_.variables[index].last != at) continue;
      const auto found = defined_.find(index);
      if (found != defined_.end() && std::holds_alternative<List>(found->second)) {
        defined_.erase(found);
      }
    }
  }

  std::optional<Item> item_of(int index) {
    if (index == kAbsent) return std::nullopt;
    const Variable& variable = script_.variables[index];
    if (variable.constant) return constant(tracer_.graph(), variable.constant);
    const auto found = defined_.find(index);
    if (found != defined_.end()) return found->second;
    tenants_[variable.home] = index;
    return Stored{variable.home};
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
      if (index != kAbsent && call_->rearrange) passed_on_.insert(index);
    }
    // A stage that would only jump is left out.
    const bool jumps =
        at + 1 < std::ssize(script_.steps) && script_.steps[at + 1].kind == Step::Jump;
    const int next = jumps ? script_.steps[at + 1].target : at + 1;
    for (const int index : step.outputs) {
      const bool is_needed = index != kAbsent && script_.variables[index].live_before(next);
      call_->results.push_back(is_needed ? script_.variables[index].home : kAbsent);
    }
    return finish(next, std::move(call_));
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
    Call packing;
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
    packing.rearrange = [lengths](std::span<Register> values) {
      std::vector<Register> sequences;
      auto element = values.begin();
      for (const size_t length : lengths) {
        std::vector<Tensor> tensors(length);
        for (Tensor& tensor : tensors) tensor = std::get<Tensor>(element++->value);
        sequences.push_back({Sequence(std::move(tensors))});
      }
      std::ranges::move(sequences, values.begin());
    };
    return packing;
  }

  void save(const Variable& variable, const Item& item) {
    if (const auto* value = std::get_if<Value>(&item)) {
      tracer_.write(variable.home, *value, variable.varies);
    } else if (const auto* stored = std::get_if<Stored>(&item)) {
      if (stored->index == variable.home) return;
      tracer_.move(variable.home, stored->index);
      passed_on_.insert(tenants_.at(stored->index));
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
    // A sequence is edited in place only if no other register has it. What a loop carries, and what
    // both sides of a branch read, may be spent before its lifetime ends.
    for (const int index : passed_on_) {
      const Variable& variable = script_.variables[index];
      if (variable.live_before(next) && !script_.reads_again(index, next)) {
        occupied_.insert(variable.home);
      }
    }
    occupied_.erase(kAbsent);  // a constant has no register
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
  std::map<int, int> tenants_;         // of the registers that were read, as the stage started
  std::set<int> passed_on_;            // variables whose contents go to another register
  int next_scratch_;
};

}  // namespace

Task<Stage> trace(const Script& script, Tracer& tracer, int entry) {
  Walk walk(script, tracer, entry);
  co_return co_await walk.run();
}

}  // namespace sanderling::onnx
