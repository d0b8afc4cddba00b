#include "graph/sequence.h"

#include <deque>

#include "base/allowance.h"

namespace sanderling {

struct Sequence::Slots {
  Allowance allowance;
  std::deque<Tensor> tensors;
};

Sequence::Sequence(std::vector<Tensor> tensors) {
  Slots& slots = unshared(tensors.size());
  for (Tensor& tensor : tensors) slots.tensors.push_back(std::move(tensor));
}

size_t Sequence::size() const { return slots_ ? slots_->tensors.size() : 0; }

const Tensor& Sequence::operator[](size_t at) const { return slots_->tensors[at]; }

std::vector<Tensor> Sequence::tensors() const {
  if (!slots_) return {};
  return {slots_->tensors.begin(), slots_->tensors.end()};
}

void Sequence::insert(size_t at, Tensor tensor) {
  std::deque<Tensor>& tensors = unshared(size() + 1).tensors;
  tensors.insert(tensors.begin() + static_cast<ptrdiff_t>(at), std::move(tensor));
}

void Sequence::erase(size_t at) {
  std::deque<Tensor>& tensors = unshared(size()).tensors;
  tensors.erase(tensors.begin() + static_cast<ptrdiff_t>(at));
}

Sequence::Slots& Sequence::unshared(size_t room) {
  const std::shared_ptr<Slots> own = slots_.use_count() == 1 ? slots_ : std::make_shared<Slots>();
  own->allowance.cover(uint64_t{room} * kSlotBytes);
  if (slots_ && own != slots_) own->tensors = slots_->tensors;
  slots_ = own;
  return *slots_;
}

Held::Held(AnyValue value) {
  if (auto* tensor = std::get_if<Tensor>(&value)) emplace<Tensor>(std::move(*tensor));
  if (auto* tensors = std::get_if<std::vector<Tensor>>(&value)) {
    emplace<Sequence>(std::move(*tensors));
  }
}

AnyValue Held::any() const {
  if (const auto* tensor = std::get_if<Tensor>(this)) return *tensor;
  if (const auto* sequence = std::get_if<Sequence>(this)) return sequence->tensors();
  return {};
}

}  // namespace sanderling
