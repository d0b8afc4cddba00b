// Sequences as a run holds them. A loop passes its sequences on in every round, so a copy shares
// its elements with the original until one of the two is edited.
#pragma once

#include "sanderling/tensor.h"

namespace sanderling {

class Sequence {
 public:
  /// What an element counts against the memory limit besides its own bytes: its place here, its
  /// shape and its buffer's records.
  static constexpr size_t kSlotBytes = 512;

  Sequence() = default;
  explicit Sequence(std::vector<Tensor> tensors);

  size_t size() const;
  const Tensor& operator[](size_t at) const;
  std::vector<Tensor> tensors() const;

  /// At either end of a sequence that has no copy, both take constant time.
  void insert(size_t at, Tensor tensor);
  void erase(size_t at);

 private:
  struct Slots;
  Slots& unshared(size_t room);

  std::shared_ptr<Slots> slots_;
};

/// An AnyValue as a run holds it, with its alternatives in the same order.
struct Held : std::variant<std::monostate, Tensor, Sequence> {
  using variant::variant;
  Held(AnyValue value);  // NOLINT(google-explicit-constructor)
  AnyValue any() const;
};

}  // namespace sanderling
