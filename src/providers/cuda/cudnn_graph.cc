#include "providers/cuda/cudnn_graph.h"

#include <algorithm>

#include "providers/cuda/constants.h"
#include "providers/cuda/queue.h"
#include "sanderling/error.h"

namespace sanderling::cuda {
namespace {

using namespace dnn;

constexpr int64_t kNumberId = 1000, kMostSuggestions = 48, kMostWorkspaceBytes = 512 << 20;

int type_code(DType type) { return type == DType::F32 ? kF32 : type == DType::F16 ? kF16 : kBf16; }

class Descriptor {
 public:
  explicit Descriptor(Kind kind) {
    Handle handle = nullptr;
    cudnn().create_descriptor(kind, &handle);
    owned_ = Owned(handle, cudnn().destroy_descriptor.unchecked);
  }

  template <class Value>
  Descriptor& set(Attribute attribute, Type type, const Value& value) {
    cudnn().set(owned_.get(), attribute, type, 1, &value);
    return *this;
  }
  template <class Value>
  Descriptor& set(Attribute attribute, Type type, const std::vector<Value>& values) {
    cudnn().set(owned_.get(), attribute, type, std::ssize(values), values.data());
    return *this;
  }
  Descriptor& set(Attribute attribute, const Owned& other) {
    return set(attribute, kDescriptor, other.get());
  }
  Descriptor& in_floats(Attribute attribute) {
    return set(attribute, kDataType, type_code(DType::F32));
  }

  const Owned& blank() const { return owned_; }
  /// Null if cuDNN does not support what it describes.
  Owned try_finish() const {
    return cudnn().finalize.unchecked(owned_.get()) == 0 ? owned_ : nullptr;
  }
  Owned finish() const {
    cudnn().finalize(owned_.get());
    return owned_;
  }

 private:
  Owned owned_;
};

/// Fills as many of `values` as the attribute has, and drops the rest.
template <class Value>
std::vector<Value> get(const Owned& from, Attribute attribute, Type type,
                       std::vector<Value> values) {
  int64_t count = 0;
  cudnn().get(from.get(), attribute, type, std::ssize(values), &count, values.data());
  values.resize(std::min<size_t>(count, values.size()));
  return values;
}

std::vector<Handle> handles_of(const std::vector<Owned>& descriptors) {
  std::vector<Handle> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Owned::get);
  return handles;
}

/// Configurations of engines, the most promising first.
std::vector<Owned> suggestions(const Owned& graph, int mode) {
  const Owned search = Descriptor(kHeuristics)
                           .set(kSearchGraph, graph)
                           .set(kSearchMode, kHeuristicsMode, mode)
                           .try_finish();
  std::vector<Owned> found(search ? kMostSuggestions : 0);
  for (Owned& blank : found) blank = Descriptor(kConfiguration).blank();
  if (search) found.resize(get(search, kSearchResults, kDescriptor, handles_of(found)).size());
  return found;
}

struct Engine : Routine {
  void enqueue(std::span<const Address> addresses, Stream stream, GpuQueue& queue) const override {
    std::vector<const void*> pointers(addresses.begin(), addresses.end() - 1);
    if (number) pointers.push_back(&*number);
    const Owned pack = Descriptor(kPack)
                           .set(kPackIds, kInteger, ids)
                           .set(kPackAddresses, kPointer, pointers)
                           .set(kPackWorkspace, kPointer, addresses.back())
                           .finish();
    const Handle library = queue.cudnn_handle();
    const std::lock_guard lock(*calling_);
    cudnn().set_stream(library, stream);
    cudnn().execute(library, plan.get(), pack.get());
  }

  Owned plan;
  std::vector<int64_t> ids;
  std::optional<float> number;
};

}  // namespace

CudnnGraph::Node CudnnGraph::add_node(const Array& array, DType type, Home home) {
  parts_.push_back(Descriptor(kTensor)
                       .set(kTensorType, kDataType, type_code(type))
                       .set(kTensorShape, kInteger, array.shape)
                       .set(kTensorStrides, kInteger, array.strides)
                       .set(kTensorId, kInteger, home == Home::Host ? kNumberId : ++last_id_)
                       .set(kTensorAlignment, kInteger, array.alignment)
                       .set(kTensorIsVirtual, kBoolean, home == Home::Nowhere)
                       .set(kTensorIsByValue, kBoolean, home == Home::Host)
                       .finish());
  if (home == Home::Memory) tensor_ids_.push_back(last_id_);
  return {parts_.back(), array};
}

CudnnGraph::Node CudnnGraph::tensor(const Array& array) {
  return add_node(array, problem_.type, Home::Memory);
}

CudnnGraph::Node CudnnGraph::number(float value, const Node& like) {
  number_ = value;
  const std::vector<int64_t> ones(like.array.shape.size(), 1);
  return add_node({ones, ones}, DType::F32, Home::Host);
}

CudnnGraph::Node CudnnGraph::passing(std::vector<int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    strides[axis - 1] = strides[axis] * shape[axis];
  }
  return add_node({std::move(shape), strides}, DType::F32, Home::Nowhere);
}

CudnnGraph::Node CudnnGraph::passing(const Node& like, DType type) {
  return add_node(like.array, type, Home::Nowhere);
}

CudnnGraph::Node CudnnGraph::convolve(const Convolution& window, const Node& x, const Node& w,
                                      Node y) {
  parts_.push_back(Descriptor(kConvolution)
                       .in_floats(kConvArithmetic)
                       .set(kConvMode, kConvolutionMode, kCrossCorrelation)
                       .set(kConvAxes, kInteger, int64_t{std::ssize(window.stride)})
                       .set(kConvPadBefore, kInteger, window.pad_before)
                       .set(kConvPadAfter, kInteger, window.pad_after)
                       .set(kConvDilation, kInteger, window.dilation)
                       .set(kConvStride, kInteger, window.stride)
                       .finish());
  const bool back = window.transposed;
  operations_.push_back(Descriptor(back ? kBackwardOperation : kForwardOperation)
                            .set(back ? kBackwardAlpha : kForwardAlpha, kFloat, 1.0F)
                            .set(back ? kBackwardBeta : kForwardBeta, kFloat, 0.0F)
                            .set(back ? kBackwardWindow : kForwardWindow, parts_.back())
                            .set(back ? kBackwardW : kForwardW, w.descriptor)
                            .set(back ? kBackwardDy : kForwardX, x.descriptor)
                            .set(back ? kBackwardDx : kForwardY, y.descriptor)
                            .try_finish());
  return y;
}

CudnnGraph::Node CudnnGraph::multiply(const Node& a, const Node& b, Node y) {
  parts_.push_back(Descriptor(kMatMul).in_floats(kMatMulArithmetic).finish());
  operations_.push_back(Descriptor(kMatMulOperation)
                            .set(kMultiplyHow, parts_.back())
                            .set(kMultiplyA, a.descriptor)
                            .set(kMultiplyB, b.descriptor)
                            .set(kMultiplyY, y.descriptor)
                            .try_finish());
  return y;
}

CudnnGraph::Node CudnnGraph::apply(Pointwise mode, const Node& x, const Node* other, Node y) {
  parts_.push_back(Descriptor(kPointwise)
                       .set(kPointwiseFunction, kPointwiseMode, mode)
                       .in_floats(kPointwiseArithmetic)
                       .finish());
  Descriptor operation(kPointwiseOperation);
  operation.set(kApplyFunction, parts_.back()).set(kApplyX, x.descriptor);
  if (other) operation.set(kApplyB, other->descriptor);
  operations_.push_back(operation.set(kApplyY, y.descriptor).try_finish());
  return y;
}

CudnnGraph::Node CudnnGraph::fold(Fold mode, const Node& x, Node y) {
  parts_.push_back(Descriptor(kReduction)
                       .set(kReductionFunction, kReductionMode, mode)
                       .in_floats(kReductionArithmetic)
                       .finish());
  operations_.push_back(Descriptor(kReductionOperation)
                            .set(kFoldHow, parts_.back())
                            .set(kFoldX, x.descriptor)
                            .set(kFoldY, y.descriptor)
                            .try_finish());
  return y;
}

bool CudnnGraph::is_acceptable(const Owned& configuration, bool may_compile) const {
  constexpr size_t kMostNotes = 16;
  const Owned engine = Descriptor(kEngine).blank();
  get(configuration, kConfigurationEngine, kDescriptor, handles_of({engine}));
  for (const int note :
       get(engine, kEngineNumerics, kNumericalNote, std::vector<int>(kMostNotes))) {
    if (note == kTensorCores && problem_.type == DType::F32 && !problem_.tf32) return false;
    if (note == kNarrowsInputs || note == kNarrowsSums || note == kNondeterministic) return false;
    // These spread a NaN or an outlier beyond the windows that hold it.
    if (note == kFft || (note >= kWinograd && note <= kWinograd13)) return false;
  }
  const auto notes = get(engine, kEngineBehaviour, kBehaviourNote, std::vector<int>(kMostNotes));
  return may_compile || std::ranges::count(notes, kCompilesAtRunTime) == 0;
}

Routines CudnnGraph::routines(size_t most, bool may_compile) const {
  if (std::ranges::count(operations_, nullptr) > 0) return {};
  const Owned graph = Descriptor(kGraph)
                          .set(kGraphHandle, kHandle, library_)
                          .set(kGraphOperations, kDescriptor, handles_of(operations_))
                          .try_finish();
  Engine engine;
  engine.ids = tensor_ids_;
  engine.number = number_;
  if (number_) engine.ids.push_back(kNumberId);

  Routines found;
  for (const int mode : {kQuickSearch, kFallbackSearch}) {
    if (!graph || !found.empty()) break;
    for (const Owned& configuration : suggestions(graph, mode)) {
      if (found.size() == most || !is_acceptable(configuration, may_compile)) continue;
      engine.plan = Descriptor(kPlan)
                        .set(kPlanHandle, kHandle, library_)
                        .set(kPlanConfiguration, configuration)
                        .try_finish();
      if (!engine.plan) continue;
      engine.workspace_bytes =
          get(engine.plan, kPlanWorkspace, kInteger, std::vector<int64_t>(1))[0];
      if (engine.workspace_bytes <= kMostWorkspaceBytes) {
        found.push_back(std::make_shared<Engine>(engine));
      }
    }
  }
  return found;
}

}  // namespace sanderling::cuda
