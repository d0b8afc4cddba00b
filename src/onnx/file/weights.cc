#include "onnx/file/weights.h"

#include <charconv>

#include "base/buffer.h"

namespace sanderling::onnx {
namespace {

uint64_t number_at(const TensorDef& def, const char* key, uint64_t otherwise) {
  const auto entry = def.external.find(key);
  if (entry == def.external.end()) return otherwise;
  const std::string& digits = entry->second;
  const char* end = digits.data() + digits.size();
  uint64_t number = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || stop != end) {
    fail(ErrorCode::InvalidModel, "the {} of its external data is not a count of bytes", key);
  }
  return number;
}

}  // namespace

const Constant* Weights::add_replacement(const std::string& name, DType type,
                                         const std::vector<int64_t>& shape) {
  if (!replacements_ || !replacements_->contains(name)) return nullptr;
  const Tensor& tensor = replacements_->at(name);
  if (tensor.dtype() != type || tensor.shape() != shape) {
    fail(ErrorCode::InvalidArgument, "the initializer '{}' is {}{}, and cannot be replaced by {}{}",
         name, name_of(type), describe(shape), name_of(tensor.dtype()), describe(tensor.shape()));
  }
  return add(tensor);
}

const Constant* Weights::add_initializer(const TensorDef& def) {
  const Constant* replacement = add_replacement(def.name, def.dtype, def.shape);
  return replacement ? replacement : add(def);
}

const Constant* Weights::add_initializer(const std::string& name, Tensor tensor) {
  const Constant* replacement = add_replacement(name, tensor.dtype(), tensor.shape());
  return replacement ? replacement : add(std::move(tensor));
}

const Constant* Weights::add(const TensorDef& def) {
  try {
    if (def.is_external) return add_external(def);
    if (!def.skipped_offset) return add(def.decode());
    def.check_stored_bytes(def.skipped_length);
    return add_range(def, model_, *def.skipped_offset);
  } catch (const Error& error) {
    fail(error.code(), "tensor '{}': {}", def.name, error.what());
  }
}

const Constant* Weights::add(Tensor tensor) {
  const Constant* constant = constants_.add(std::move(tensor));
  total_bytes_ += constant->bytes();
  return constant;
}

Task<> Weights::finish(const FileOpener& open) {
  co_await external_.open_all(open);
  for (const Constant* constant : small_) co_await constants_.make_resident(constant);
}

const Constant* Weights::add_external(const TensorDef& def) {
  const auto location = def.external.find("location");
  if (location == def.external.end()) {
    fail(ErrorCode::InvalidModel, "its external data has no location");
  }
  const uint64_t offset = number_at(def, "offset", 0);
  const uint64_t length = def.stored_bytes();
  // To ONNX and ONNX Runtime, a length of 0 is one that is not given.
  if (const uint64_t given = number_at(def, "length", 0)) def.check_stored_bytes(given);
  return add_range(def, external_.note(def.name, location->second, offset, length), offset);
}

const Constant* Weights::add_range(const TensorDef& def, std::shared_ptr<const Source> source,
                                   uint64_t offset) {
  const Constant* constant = constants_.add(def.dtype, def.shape, std::move(source), offset);
  if (constant->bytes() <= Constants::kSmallBytes) small_.push_back(constant);
  total_bytes_ += def.stored_bytes();
  return constant;
}

}  // namespace sanderling::onnx
