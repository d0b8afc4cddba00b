// A model runs as a chain of stages. A stage is a graph without control flow, traced from some
// point of the model for as long as the host can tell what comes next. Values pass from stage to
// stage in registers. So a branch is a guard, and a loop is a stage that names itself as the next.
#pragma once

#include <map>

#include "graph/range_guard.h"
#include "graph/sequence.h"
#include "sanderling/info.h"

namespace sanderling {

struct Register {
  Held value;
  /// Set in place of `value`.
  const Constant* constant = nullptr;
  /// A bit for each axis that is expected to differ between runs, and so gets a symbol.
  uint32_t dynamic_axes = 0;
  /// Whether it came from shape arithmetic, which goes on with it in the next stage.
  bool literal = false;
  /// For a literal, a bit for each element that is expected to differ.
  uint64_t dynamic_elements = 0;
  /// Whether the caller has an output written to this very memory.
  bool is_target = false;
};

/// Thrown when the host needs the elements of a value that a kernel has yet to compute. The front
/// end catches it and ends the stage before the node that asked.
struct NeedsComputing {};

/// Thrown when the host needs the elements of a register that is on a device. The runtime reads it
/// back and traces the stage again.
struct NeedsRegister {
  int index;
};

/// Work between two stages, for results whose shapes the data decides and for sequences.
struct Call {
  const Origin* origin = nullptr;
  std::vector<int> arguments, results;  // registers; -1 for one that is absent
  /// Computes on the CPU, to which its arguments are brought. It is a step, and CPU fallback.
  std::function<std::vector<AnyValue>(std::span<AnyValue>)> function;
  /// Why no other provider does that.
  const char* reason = "the data decides the shape of its result";
  /// Set in place of `function`, to pass tensors around wherever they are. It finds its arguments
  /// at the start of the span, and leaves its results there.
  std::function<void(std::span<Register>)> rearrange;
};

struct Stage {
  static constexpr int kEnd = -1;

  /// What the trace assumed of a register.
  struct Read {
    int index = 0;
    size_t kind = 0;  // of AnyValue
    const Constant* constant = nullptr;
    DType dtype = DType::Undefined;
    /// Each is a constant that it must match, or a symbol that it supplies.
    std::vector<Dim> lengths, elements;
    bool tensor = false;  // whether it is an input of the graph, the one numbered `index`
    std::optional<bool> is_target;
  };
  /// Where a symbol gets its value.
  struct SymbolSource {
    int index;
    bool element;  // else a length
    int position;
  };
  struct Write {
    int index;
    bool varies;
  };

  std::unique_ptr<Graph> graph;
  std::vector<Read> reads;
  std::vector<SymbolSource> symbol_sources;
  std::vector<std::pair<RangeGuard, bool>> range_guards;  // each with its outcome

  // After the graph has run, in this order:
  std::vector<std::pair<int, int>> moves;  // to, from: all at once; from -1 gives an empty optional
  std::vector<Write> writes;               // one for each of the graph's outputs
  std::vector<std::pair<int, const Constant*>> constant_writes;
  std::vector<int> releases;  // registers that nothing reads again, unless as the call's arguments
  std::optional<Call> call;
  int next = kEnd;
};

/// A front end's view of the stage that it is tracing.
class Tracer {
 public:
  /// `names` gives the registers' axes their names in messages, and may be shorter than they are.
  Tracer(Constants& constants, std::span<const Register> registers,
         std::span<const ValueInfo> names, bool fixes_lengths = false);

  Graph& graph() { return *stage_.graph; }
  /// Whether the provider compiles for each length, so that data is better left as data.
  bool fixes_lengths() const { return fixes_lengths_; }

  /// Which alternative of AnyValue a register holds as the stage starts. Guarded.
  size_t kind(int index);
  /// The tensor that a register holds as the stage starts.
  Value read(int index);
  /// The elements of a small value, each a Scalar, as expressions: those of inputs become symbols.
  /// Throws NeedsComputing, NeedsRegister or NeedsConstant.
  std::vector<Dim> elements(Value value);
  /// Whether the host can tell that every element of an integer value is from `low` up to `end`.
  /// Guarded. Throws NeedsRegister or NeedsConstant.
  bool decide_within(Value value, Dim low, Dim end);
  /// Whether a value is an input onto which the caller has bound an output. Guarded.
  bool is_target(Value value);

  /// A constant stays one in later stages unless it `varies`, as what a loop carries does.
  void write(int index, Value value, bool varies = false);
  void move(int to, int from) { stage_.moves.emplace_back(to, from); }
  void release(int index) { stage_.releases.push_back(index); }
  Stage finish(int next, std::optional<Call> call = std::nullopt);

 private:
  Stage::Read& assume(int index);
  Tensor on_host(int index) const;
  std::vector<Dim> elements_of_register(int index, uint64_t dynamic);
  std::vector<Dim> evaluate(Value value);

  std::span<const Register> registers_;
  std::span<const ValueInfo> names_;
  bool fixes_lengths_;
  Stage stage_;
  std::map<int, size_t> read_positions_;
  std::map<int, Value> values_;
  std::map<const Node*, std::vector<Dim>> elements_;
};

/// A model, as the runtime sees it.
class FrontEnd {
 public:
  virtual ~FrontEnd() = default;

  virtual const ModelInfo& info() const = 0;
  /// Of its weights, those of tables that are only looked up in, which is next to no work.
  virtual uint64_t table_bytes() const { return 0; }
  /// The registers as a run starts, which hold the defaults of overridable inputs. The inputs come
  /// first, then the overridable ones. No stage writes to the registers of either.
  virtual std::vector<Register> registers() const = 0;
  /// Where the run leaves each of info().outputs.
  virtual const std::vector<int>& output_registers() const = 0;
  /// Traces from `entry`, which is 0 or another stage's `next`. Errors name the node.
  virtual Task<Stage> trace(Tracer& tracer, int entry) const = 0;
};

}  // namespace sanderling
