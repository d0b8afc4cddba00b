// Lets a kernel that wants one type and layout serve all of them, through copies in scratch memory.
#include "base/buffer.h"
#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

bool is_packed_once(const Spec& outer, const Spec& inner, int operand) {
  return (outer.constant_operands >> operand & 1) &&
         inner.operands[operand] == outer.operands[operand];
}

class Staged : public Kernel {
 public:
  Staged(const Spec& outer, const Spec& inner, std::unique_ptr<Kernel> kernel)
      : kernel_(std::move(kernel)),
        own_operands_(outer.own_operands),
        operands_(inner.operands.size()),
        results_(inner.results.size()) {
    name = kernel_->name + " (staged)";
    for (int i = 0; i < inner.own_operands; ++i) {
      const View& view = inner.operands[i];
      if (view != outer.operands[i]) add(inputs_, i, view, make_copy(outer.operands[i], view));
    }
    for (int i = 0; i < std::ssize(inner.results); ++i) {
      const View& view = inner.results[i];
      if (i == 0 && outer.epilogue.size() != inner.epilogue.size()) {
        std::vector<View> views = {view};
        views.insert(views.end(), outer.operands.begin() + own_operands_, outer.operands.end());
        copy_operands_.resize(views.size());
        add(outputs_, i, view, make_map(outer.epilogue, std::move(views), outer.results[i]));
      } else if (view != outer.results[i]) {
        add(outputs_, i, view, make_copy(view, outer.results[i]));
      }
    }
    for (const auto& [operand, packing] : kernel_->packings) {
      if (is_packed_once(outer, inner, operand)) {
        packings[operand] = packing;
      } else {
        packed_offsets_[operand] = shared_scratch.add(packing.bytes);
      }
    }
    parts_.push_back(kernel_.get());
    nested_offset_ = make_room_for(parts_);
  }

  void run(const Call& call) override {
    std::ranges::copy(call.operands.first(operands_.size()), operands_.begin());
    std::ranges::copy(call.results, results_.begin());
    for (const Copy& input : inputs_) {
      operands_[input.index] = call.shared_scratch + input.offset;
      input.kernel->run(call.nested(call.operands.subspan(input.index, 1),
                                    std::span(operands_).subspan(input.index, 1), nested_offset_));
    }
    for (const auto& [operand, offset] : packed_offsets_) {
      std::byte* packed = call.shared_scratch + offset;
      kernel_->packings.at(operand).pack(operands_[operand], packed, *call.pool);
      operands_[operand] = packed;
    }
    for (const Copy& output : outputs_)
      results_[output.index] = call.shared_scratch + output.offset;
    kernel_->run(call.nested(operands_, results_, nested_offset_));

    std::ranges::copy(call.operands.subspan(own_operands_, copy_operands_.size() - 1),
                      copy_operands_.begin() + 1);
    for (const Copy& output : outputs_) {
      copy_operands_[0] = results_[output.index];
      output.kernel->run(
          call.nested(copy_operands_, call.results.subspan(output.index, 1), nested_offset_));
    }
  }

 private:
  struct Copy {
    int index;
    int64_t offset;
    std::unique_ptr<Kernel> kernel;
  };

  void add(std::vector<Copy>& copies, int index, const View& view, std::unique_ptr<Kernel> kernel) {
    const auto bytes = static_cast<int64_t>(byte_count(view.dtype, view.shape));
    parts_.push_back(kernel.get());
    copies.push_back({index, shared_scratch.add(bytes), std::move(kernel)});
  }

  std::unique_ptr<Kernel> kernel_;
  std::vector<Copy> inputs_, outputs_;
  std::vector<const Kernel*> parts_;
  std::map<int, int64_t> packed_offsets_;  // of the operands that each run packs
  int64_t nested_offset_ = 0;
  int own_operands_;
  std::vector<std::byte*> operands_, results_;
  std::vector<std::byte*> copy_operands_ = {nullptr};  // a result, then the epilogue's operands
};

}  // namespace

std::unique_ptr<Kernel> make_staged(const Spec& outer, const Spec& inner, KernelMaker* make) {
  std::unique_ptr<Kernel> kernel = make(inner);
  const bool packs_now = std::ranges::any_of(kernel->packings, [&](const auto& entry) {
    return !is_packed_once(outer, inner, entry.first);
  });
  if (!packs_now && inner.operands == outer.operands && inner.results == outer.results &&
      inner.epilogue.size() == outer.epilogue.size()) {
    return kernel;
  }
  return std::make_unique<Staged>(outer, inner, std::move(kernel));
}

}  // namespace sanderling::cpu
