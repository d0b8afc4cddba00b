// What a kernel's author works with. A kernel is a function that looks at one step and adds
// commands to a Kernel: code of our own (code.h), or calls to NVIDIA's libraries (routines.h).
#pragma once

#include "providers/cuda/routines.h"
#include "runtime/batches.h"

namespace sanderling::cuda {

/// Kernels count elements in 32 bits.
constexpr int64_t kMostTensorBytes = (int64_t{1} << 32) - (1 << 20);

/// What kernels are planned for.
struct Target {
  int cores = 0;
  /// The compute capability, such as 90 for 9.0.
  int architecture = 0;
  bool tf32 = false;
  /// Null if the libraries have none.
  std::function<std::shared_ptr<const Routine>(const Problem&)> routine_for;
  /// As in ProviderContext.
  bool optimize = true;

  /// About as many as it takes to keep the memory busy.
  int64_t busy_threads() const { return int64_t{1024} * cores; }
};

/// A buffer, named before it exists.
struct Resource {
  enum Kind { Storage, Weight, Scratch, Faults } kind;
  int index = 0;  // of the storage or the scratch buffer
  const Constant* constant = nullptr;
  bool operator==(const Resource&) const = default;
};

/// Elements of a resource. A kernel may change the layout to see them another way.
struct View {
  DType dtype;
  Layout layout;
  Resource resource;

  const Shape& shape() const { return layout.shape; }
  int rank() const { return static_cast<int>(layout.shape.size()); }
  /// For the symbols' present values.
  Array array() const;
};

struct Command {
  struct Argument {
    Resource resource;
    Dim byte_offset = 0;
  };
  std::vector<Argument> arguments;

  // ---- Either code of our own,
  std::string code;
  std::vector<Dim> uniforms;
  Dim groups;
  int threads = 0;
  /// If so, its first uniform is the number of such commands that the session ran before it.
  bool draws = false;

  // ---- or a library's routine, for the symbols' values of the moment. Its last argument is a
  // scratch buffer, which is given the size that the routine asks for.
  std::function<Problem()> problem;
};

/// One way to compute a step. It is planned inside Symbols::record, and planned again when one of
/// its decide_* calls would come out differently; so decide coarsely. The step's results are not
/// all empty when it is planned or run, but its operands may be.
class Kernel {
 public:
  Kernel(Batch batch, const Target& target)
      : batch(batch), step(batch[0]), node(*step.node), target(target) {}

  template <class T>
  const T& op() const {
    return *node.as<T>();
  }
  View operand(int index) const { return view_of(step.operands.at(index)); }
  View result(int index = 0) const { return view_of(step.results.at(index)); }
  static View view_of(const Operand& operand);
  /// A dense buffer for the commands of this kernel to pass values in. It starts as garbage.
  View scratch(DType type, const Shape& shape);

  using Work = std::function<decltype(Problem::work)()>;
  /// Adds a call on these tensors, unless the libraries have no routine for the present sizes.
  bool call(const std::vector<View>& tensors, const Work& work);
  /// Forgets the commands and scratch buffers so far, to try another way.
  void drop_commands() {
    commands.clear();
    scratch_bytes.clear();
  }

  /// Only a Map's has steps after `step`, and any but one of those may be empty.
  Batch batch;
  const Step& step;
  const Node& node;
  const Target& target;

  /// Names the variant, such as "cuBLASLt matmul+map".
  std::string name;
  std::vector<Command> commands;
  std::vector<Dim> scratch_bytes;
  /// Not zero if it can meet an index that is out of range. See Gpu::watch.
  uint32_t fault = 0;
};

/// How the provider runs one core op. kernels/table.cc lists them all.
struct KernelType {
  void (*plan)(Kernel& kernel);
  /// Why it cannot run a node. Element types are checked already.
  std::optional<std::string> (*declines)(const Node& node) = nullptr;
  /// As Provider::reads. If null, any layout will do.
  bool (*reads)(const Node& node, int operand, const Layout& layout) = nullptr;
  /// Whether it takes an epilogue.
  bool fuses = true;
};

/// Null if there is none.
const KernelType* kernel_for(const Op& op);
/// As Provider::declines and Provider::reads.
std::optional<std::string> why_declined(const Node& node);
bool can_read(const Node& node, int operand, const Layout& layout);

}  // namespace sanderling::cuda
