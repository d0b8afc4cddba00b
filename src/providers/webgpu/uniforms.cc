#include "providers/webgpu/uniforms.h"

#include <algorithm>

namespace sanderling::webgpu {
namespace {

constexpr size_t kAlignedWords = Gpu::kUniformAlignment / sizeof(uint32_t);
/// A new buffer costs every bind group.
constexpr size_t kLeastBytes = 16 << 10;

}  // namespace

int Uniforms::place_of(const Dispatch& dispatch) {
  const auto found = std::ranges::find_if(places_, [&](const Place& place) {
    return place.draws == dispatch.draws && place.dims == dispatch.uniforms;
  });
  if (found != places_.end()) return static_cast<int>(found - places_.begin());
  const size_t words =
      (dispatch.uniforms.size() + kAlignedWords - 1) / kAlignedWords * kAlignedWords;
  places_.push_back({dispatch.uniforms, dispatch.draws, words_.size(), words});
  words_.resize(words_.size() + words);
  return static_cast<int>(places_.size()) - 1;
}

void Uniforms::write() {
  if (words_.empty()) return;
  const std::span bytes = std::as_bytes(std::span(words_));
  if (!buffer_ || buffer_->size < bytes.size()) {
    buffer_ = queue_.create_buffer(std::max(2 * bytes.size(), kLeastBytes), Access::Uniform);
  }
  for (const Place& place : places_) {
    size_t word = place.offset;
    for (const Dim value : place.dims) words_[word++] = static_cast<uint32_t>(value.value());
  }
  queue_.write(bytes, buffer_);
}

void Uniforms::write_first_word(int place, uint32_t word) {
  words_[places_[place].offset] = word;
  queue_.write(std::as_bytes(std::span(words_)), buffer_);
}

BufferRange Uniforms::range(int place) const {
  return {buffer_.get(), places_[place].offset * sizeof(uint32_t),
          places_[place].words * sizeof(uint32_t)};
}

void Uniforms::clear() {
  places_.clear();
  words_.clear();
}

}  // namespace sanderling::webgpu
