// What a kernel's author works with. A kernel is a function that looks at one step and adds
// dispatches to a Kernel, each made by a Shader (shader.h). kernels/pad.cc is a small one.
#pragma once

#include "providers/webgpu/gpu.h"
#include "runtime/batches.h"

namespace sanderling::webgpu {

/// Rearranges a constant's elements before they are uploaded. Equal names mean equal functions.
struct Packing {
  std::string name;
  std::function<Tensor(const Tensor&)> pack;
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

/// Elements of a resource. A kernel may change the layout to see them another way.
struct View {
  DType dtype;
  Layout layout;
  Resource resource;
  /// The number of elements in the resource, if it can be written.
  Dim capacity = 0;

  const Shape& shape() const { return layout.shape; }
  int rank() const { return static_cast<int>(layout.shape.size()); }
};

/// In each direction of a dispatch. More are folded into rows.
constexpr int64_t kMostGroups = 65535;

struct Dispatch {
  PipelineSource source;
  /// For the storage bindings. The uniforms, if there are any, are bound after them.
  std::vector<Resource> resources;
  std::vector<Dim> uniforms;
  Dim groups;
  /// If so, its first uniform is the number of such dispatches that the session ran before it.
  bool draws = false;
};

struct Fault;

/// One way to compute a step. It is planned inside Symbols::record, and planned again when one of
/// its decide_* calls would come out differently; so decide coarsely. The step's results are not
/// all empty when it is planned or run, but its operands may be.
class Kernel {
 public:
  Kernel(const Region& region, Batch batch, const Capabilities& gpu, bool optimize)
      : batch(batch),
        step(batch[0]),
        node(*step.node),
        gpu(gpu),
        optimize(optimize),
        region_(region) {}

  template <class T>
  const T& op() const {
    return *node.as<T>();
  }
  View operand(int index) const { return view_of(step.operands.at(index)); }
  View result(int index = 0) const { return view_of(step.results.at(index)); }
  View view_of(const Operand& operand) const;
  /// A dense buffer for the dispatches of this kernel to pass values in. It starts as garbage.
  View scratch(DType type, const Shape& shape);

  /// Only a Map's has steps after `step`, and any but one of those may be empty.
  Batch batch;
  const Step& step;
  const Node& node;
  const Capabilities& gpu;
  /// As in ProviderContext.
  bool optimize;

  /// Names the variant, such as "matmul 64x64 split 4".
  std::string name;
  /// They run in order, and each sees what those before it wrote.
  std::vector<Dispatch> dispatches;
  std::vector<Dim> scratch_bytes;
  std::shared_ptr<const Fault> fault;

 private:
  const Region& region_;
};

/// How the provider runs one core op. kernels/table.cc lists them all.
struct KernelType {
  void (*plan)(Kernel& kernel);
  /// Why it cannot run a node. Element types and the number of bindings are checked already.
  std::optional<std::string> (*declines)(const Node& node, const Capabilities& gpu) = nullptr;
  /// As Provider::reads. If null, any layout will do, as it does for a Shader's accessors.
  bool (*reads)(const Node& node, int operand, const Layout& layout) = nullptr;
  /// Whether it writes through Shader::write_result, and so takes an epilogue.
  bool fuses = false;
  /// Whether its only result may have any layout. If not, every result is dense at offset 0.
  bool writes_strided = true;
  /// The most buffers that a dispatch binds beyond one for each operand and result.
  int extra_bindings = 0;
};

/// Null if there is none.
const KernelType* kernel_for(const Op& op);

}  // namespace sanderling::webgpu
