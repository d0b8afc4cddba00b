#include "base/string_tensors.h"

#include "base/allowance.h"
#include "base/buffer.h"

namespace sanderling {

StringViews::StringViews(const Tensor& tensor) {
  if (tensor && tensor.dtype() != DType::String) {
    fail(ErrorCode::InvalidArgument, "the tensor holds {}, not string", name_of(tensor.dtype()));
  }
  pointers_ = {reinterpret_cast<const int64_t*>(tensor.bytes().data()),
               static_cast<size_t>(tensor.size())};
}

std::string_view StringViews::operator[](size_t index) const {
  if (pointers_[index] == 0) return {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): kernels move strings as integers
  return *reinterpret_cast<const std::string*>(pointers_[index]);
}

uint64_t StringViews::characters() const {
  uint64_t total = 0;
  for (size_t i = 0; i < size(); ++i) total += (*this)[i].size();
  return total;
}

uint64_t string_bytes(uint64_t count, uint64_t characters) {
  constexpr uint64_t kAllocatorsShare = 16;
  return count * (sizeof(std::string) + kAllocatorsShare) + characters;
}

Tensor make_strings(std::vector<int64_t> shape, uint64_t characters,
                    const std::function<std::string(size_t)>& make) {
  struct Contents {
    Allowance allowance;
    std::vector<std::string> strings;
    std::vector<int64_t> pointers;
  };
  auto buffer = std::make_shared<Buffer>();
  buffer->size = byte_count(DType::String, shape);
  const size_t count = buffer->size / sizeof(int64_t);
  auto contents = std::make_shared<Contents>();
  contents->allowance.cover(buffer->size + string_bytes(count, characters));
  contents->strings.resize(count);
  contents->pointers.resize(count);
  for (size_t i = 0; i < count; ++i) {
    contents->strings[i] = make(i);
    contents->pointers[i] = reinterpret_cast<intptr_t>(&contents->strings[i]);
  }
  buffer->host = reinterpret_cast<std::byte*>(contents->pointers.data());
  buffer->owner = std::move(contents);
  return TensorAccess::make(DType::String, std::move(shape), std::move(buffer));
}

Tensor copy_strings(const Tensor& tensor) {
  const StringViews views(tensor);
  return make_strings(tensor.shape(), views.characters(),
                      [&](size_t i) { return std::string(views[i]); });
}

}  // namespace sanderling
