// What a planner works with. A planner is a function that looks at one step and adds dispatches to
// a Kernel, each made by a Code (code.h). kernels/pad.cc is a small one.
#pragma once

#include <unordered_map>

#include "gpu/bundles.h"
#include "gpu/capabilities.h"
#include "gpu/faults.h"

namespace sanderling::gpu {

/// Rearranges a constant's elements before they are uploaded. Equal names mean equal functions.
struct Packing {
  std::string name;
  std::function<Task<Tensor>(const Tensor&)> pack;
  bool operator==(const Packing& other) const { return name == other.name; }
};

/// A buffer, named before it exists.
struct Resource {
  enum Kind { Storage, Weight, Scratch, Faults } kind;
  int index = 0;  // of the storage or the scratch buffer
  const Constant* constant = nullptr;
  Packing packing;
  bool operator==(const Resource&) const = default;
};

/// Elements of a resource. A planner may change the layout to see them another way.
struct View {
  DType dtype;
  Layout layout;
  Resource resource;
  /// The number of elements in the resource, if it can be written.
  Dim capacity = 0;

  const Shape& shape() const { return layout.shape; }
  int rank() const { return static_cast<int>(layout.shape.size()); }
  /// Whether it is all of a constant, in the constant's own order.
  bool is_whole_weight() const;
};

enum class Use { Read, Write, Atomic };

/// A buffer as one dispatch takes it.
struct Binding {
  Resource resource;
  /// The code's name for its elements' type. Where buffers are pointers, these two do not matter.
  std::string element;
  Use use = Use::Read;
  Dim byte_offset = 0;  // only for a library's call
};

/// Work for one of a provider's libraries, which only that provider understands.
struct LibraryCall {
  virtual ~LibraryCall() = default;
};

/// One launch of generated code, or one call to a library.
struct Dispatch {
  std::vector<Binding> bindings;
  std::string code;
  std::vector<Dim> uniforms;
  Dim groups;
  int threads = 0;  // in each group
  /// If so, its first uniform is the number of such dispatches that the session ran before it.
  bool draws = false;
  std::shared_ptr<const LibraryCall> call;  // in place of the code
  /// How often it runs, each time after the last and with the same uniforms.
  Dim repeats = 1;
};

class Kernel;

/// How one core op runs.
struct KernelType {
  void (*plan)(Kernel& kernel);
  /// Why it cannot run a node. Element types and the number of bindings are checked already.
  std::optional<std::string> (*declines)(const Node& node, const Capabilities& gpu) = nullptr;
  /// As Provider::reads. If null, any layout will do, as it does for Code's accessors.
  bool (*reads)(const Node& node, int operand, const Layout& layout) = nullptr;
  /// Whether it takes an epilogue, as it does by writing through Code::write_result.
  bool fuses = true;
  /// The most buffers that a dispatch binds beyond one for each operand and result.
  int extra_bindings = 0;
  /// Whether its templates take every size from Code as a uniform, as a draft's are.
  bool has_draft = false;
  /// Whether it may have a follower (followers.h), as all its ways write through
  /// Code::write_result; and whether it may be one.
  bool leads = false, follows = false;
  /// Whether it also takes the next step, which alone reads its result.
  bool (*pairs)(const Step& first, const Step& next, const Capabilities& gpu) = nullptr;
};

/// A row in a table of kernels, such as kernels/table.cc. The op's own file defines `kName`.
#define SANDERLING_KERNEL(Name)    \
  extern const KernelType k##Name; \
  if (std::holds_alternative<op::Name>(op)) return &k##Name

struct Dialect;

/// What kernels are planned for.
struct Target {
  const char* name;  // for messages
  const Dialect& dialect;
  /// The provider's table, for the ops that it plans in its own way.
  const KernelType* (*own_kernel_for)(const Op& op);
  Capabilities gpu;
  /// As in ProviderContext.
  bool optimize = true;
  /// To test them.
  bool only_drafts = false;

  /// Templates as they were expanded, by their file and values: a model's layers are much alike.
  /// Only the seat that is planning uses it.
  mutable std::unordered_map<std::string, std::string> expansions;

  /// Null if there is none.
  const KernelType* kernel_for(const Op& op) const;
};

/// How a planner is swayed from its own choice, to give that a rival.
struct Leaning {
  int cores = 0, rank = 0;  // as in Capabilities, unless zero
  bool operator==(const Leaning&) const = default;
};

/// One way to compute a bundle. It is plain data, which holds nothing of a device or of a run.
///
/// It is planned again when one of its planner's decide_* calls would come out differently, so
/// decide coarsely, and say by prefer_less what bears only on speed. The step's results are not all
/// empty when it is planned or run, but its operands may be.
class Kernel {
 public:
  /// Plans it for the symbols' present values. The arguments outlive it.
  Kernel(const Region& region, Bundle bundle, const Target& target, bool draft = false,
         Leaning leaning = {});

  template <class T>
  const T& op() const {
    return *node.as<T>();
  }
  View operand(int index) const { return view_of(step.operands.at(index)); }
  View result(int index = 0) const { return view_of(step.results.at(index)); }
  View view_of(const Operand& operand) const;
  /// A dense buffer for the dispatches of this kernel to pass values in. It starts as garbage.
  View scratch(DType type, const Shape& shape);
  /// Beside a buffer for each operand and result, and those of a follower.
  bool can_bind_one_more() const;
  /// Forgets the dispatches and scratch buffers so far, to try another way.
  void start_over();

  /// It starts with `step`. Of several Maps, any but one may be empty.
  Bundle bundle;
  const Step& step;
  const Node& node;
  /// Null if there is none. Planners leave it to Code::write_result.
  const Step* const follower;
  const Target& target;
  const Leaning leaning;
  const Capabilities gpu;
  /// A draft serves until the kernel proper is compiled. It may be slow, but its code is short and
  /// alike for all sizes. It reads the same weights, packed in the same way.
  const bool is_draft;

  /// Says which way it is, such as "matmul tiled 64x64 split 4".
  std::string name;
  /// They run in order, and each sees what those before it wrote.
  std::vector<Dispatch> dispatches;
  std::vector<Dim> scratch_bytes;
  /// What the last dispatch to find a range has found: [workgroup, 2], as range.wgsl says.
  std::optional<View> ranges;
  std::shared_ptr<const Fault> fault;
  /// It serves for as long as these hold.
  Guards guards;
  /// A planner sets it if the kernel may be raced: on zeros it takes as long as on any data.
  bool may_race = false;
  /// If it will be raced, a number that it shares with its rivals, in any process. Else zero.
  size_t problem = 0;

 private:
  const Region& region_;
};

/// How many of `part` it takes to cover `whole`.
inline int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

}  // namespace sanderling::gpu
