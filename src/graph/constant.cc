#include "graph/constant.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <string_view>

#include "base/breath.h"
#include "base/buffer.h"

namespace sanderling {
namespace {

uint64_t stored_bytes(const Constant& constant) {
  return (static_cast<uint64_t>(constant.size()) * bits_of(constant.dtype) + 7) / 8;
}

Tensor tensor_of(const Constant& constant, Bytes stored) {
  const int bits = bits_of(constant.dtype);
  if (bits < 8) {
    Tensor tensor = uninitialized_tensor(constant.dtype, constant.shape);
    size_t bit = 0;
    for (std::byte& element : tensor.bytes()) {
      const std::byte last = stored.span[(bit + bits - 1) / 8];  // Six bits may span two bytes.
      element =
          (stored.span[bit / 8] >> (bit % 8) | last << (8 - bit % 8)) & std::byte((1 << bits) - 1);
      bit += bits;
    }
    return tensor;
  }
  // Protobuf puts a tensor's bytes wherever they happen to fall.
  if (reinterpret_cast<uintptr_t>(stored.span.data()) % size_of(constant.dtype) != 0) {
    return Tensor::copy_of(constant.dtype, constant.shape, stored.span);
  }
  const std::span bytes(const_cast<std::byte*>(stored.span.data()), stored.span.size());
  return Tensor::view_of(constant.dtype, constant.shape, bytes, std::move(stored.owner));
}

constexpr size_t kWordBytes = 4;

/// Whether its bytes are those of its operands in turn, each in whole words.
bool is_stack(const Constant& constant) {
  const auto* concat = constant.recipe ? std::get_if<op::Concat>(&*constant.recipe) : nullptr;
  return concat && concat->axis == 0 &&
         std::ranges::all_of(constant.operands,
                             [](const Constant* part) { return part->bytes() % kWordBytes == 0; });
}

const Constant* first_in_source(const Constant* constant) {
  if (constant->resident) return nullptr;
  if (constant->source) return constant;
  for (const Constant* operand : constant->operands) {
    if (const Constant* found = first_in_source(operand)) return found;
  }
  return nullptr;
}

}  // namespace

const Constant* with_same_bytes(const Constant* constant) {
  while (constant->recipe && std::holds_alternative<op::Reshape>(*constant->recipe)) {
    constant = constant->operands[0];
  }
  return constant;
}

Task<> give_in_pieces(std::span<const std::byte> bytes, const TakePiece& take) {
  for (uint64_t done = 0; done < bytes.size(); done += kBytesInOneBreath) {
    co_await breathe();
    take(bytes.subspan(done, std::min(kBytesInOneBreath, bytes.size() - done)), done);
  }
}

int64_t Constant::size() const { return element_count(shape); }

struct Constants::Pool {
  Evaluator evaluator;
  std::mutex mutex;  // for all that follows, and for Constant::resident
  std::deque<Constant> all;
  std::map<std::tuple<DType, std::vector<int64_t>, std::string_view>, const Constant*> by_value;
  /// A recipe's results, found by its operands.
  std::multimap<std::vector<const Constant*>, std::vector<const Constant*>> by_operands;
  std::map<const Constant*, std::vector<const Constant*>> results_beside;
  std::set<const Constant*> already_read;

  const Constant* keep(Constant constant) { return &all.emplace_back(std::move(constant)); }

  template <class Ask>
  auto locked(const Ask& ask) {
    const std::lock_guard lock(mutex);
    return ask();
  }
};

Constants::Constants(Evaluator evaluator) : pool_(std::make_unique<Pool>()) {
  pool_->evaluator = std::move(evaluator);
}
Constants::~Constants() = default;

const Evaluator& Constants::evaluator() const { return pool_->evaluator; }

const Constant* Constants::add(Tensor tensor) {
  const std::span bytes = tensor.bytes();
  const Constant constant{tensor.dtype(), tensor.shape(), std::move(tensor)};
  const std::lock_guard lock(pool_->mutex);
  if (constant.dtype == DType::String) return pool_->keep(constant);
  // By value, so that a stage that is compiled again finds the constants that it made before.
  const std::string_view contents(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  const Constant*& known = pool_->by_value[{constant.dtype, constant.shape, contents}];
  if (!known) known = pool_->keep(constant);
  return known;
}

const Constant* Constants::add(DType type, std::vector<int64_t> shape,
                               std::shared_ptr<const Source> source, uint64_t offset) {
  Constant constant{
      .dtype = type, .shape = std::move(shape), .source = std::move(source), .offset = offset};
  byte_count(type, constant.shape);
  const uint64_t size = constant.source->size();
  if (offset > size || stored_bytes(constant) > size - offset) {
    fail(ErrorCode::InvalidModel, "{}{} takes {} bytes from offset {}, but its file has only {}",
         name_of(type), describe(constant.shape), stored_bytes(constant), offset, size);
  }
  const std::lock_guard lock(pool_->mutex);
  return pool_->keep(std::move(constant));
}

std::vector<const Constant*> Constants::derive(const Op& op, std::vector<const Constant*> operands,
                                               std::span<const TensorType> results) {
  const std::lock_guard lock(pool_->mutex);
  for (auto [known, end] = pool_->by_operands.equal_range(operands); known != end; ++known) {
    if (known->second[0]->recipe == op) return known->second;
  }
  size_t cost = 1;
  for (const Constant* operand : operands) cost += operand->cost;
  std::vector<const Constant*> derived;
  for (const TensorType& type : results) {
    derived.push_back(pool_->keep({.dtype = type.dtype,
                                   .shape = values_of(type.shape),
                                   .recipe = op,
                                   .operands = operands,
                                   .result = static_cast<int>(derived.size()),
                                   .cost = cost}));
  }
  for (const Constant* result : derived) pool_->results_beside[result] = derived;
  pool_->by_operands.emplace(std::move(operands), derived);
  return derived;
}

Task<Tensor> Constants::load(const Constant* constant) {
  if (Tensor resident = pool_->locked([&] { return constant->resident; })) co_return resident;
  if (!constant->recipe) {
    Bytes stored = co_await constant->source->read(constant->offset, stored_bytes(*constant));
    const bool is_new = pool_->locked([&] { return pool_->already_read.insert(constant).second; });
    if (on_read && is_new) on_read(stored.span.size());
    co_return tensor_of(*constant, std::move(stored));
  }
  std::vector<Tensor> operands;
  for (const Constant* operand : constant->operands) {
    Tensor loaded = co_await load(operand);
    operands.push_back(std::move(loaded));
  }
  if (std::holds_alternative<op::Reshape>(*constant->recipe)) {
    co_return TensorAccess::make(constant->dtype, constant->shape,
                                 TensorAccess::buffer(operands[0]));
  }
  std::vector<Tensor> results;
  for (const Constant* result : pool_->locked([&] { return pool_->results_beside[constant]; })) {
    results.push_back(uninitialized_tensor(result->dtype, result->shape));
  }
  pool_->evaluator(*constant->recipe, operands, results);
  co_return results[constant->result];
}

Tensor Constants::read(const Constant* constant) {
  if (first_in_source(constant)) throw NeedsConstant{constant};
  return load(constant).get();
}

Task<> Constants::stream(const Constant* constant, const TakePiece& take) {
  constant = with_same_bytes(constant);
  if (constant->bytes() > kBytesInOneBreath && !pool_->locked([&] { return constant->resident; })) {
    if (constant->source && bits_of(constant->dtype) >= 8)
      co_return co_await stream_source(*constant, take);
    if (is_stack(*constant)) co_return co_await stream_stack(*constant, take);
    if (constant->recipe && std::holds_alternative<op::Permute>(*constant->recipe)) {
      co_return co_await stream_permuted(*constant, take);
    }
  }
  const Tensor whole = co_await load(constant);
  co_await give_in_pieces(whole.bytes(), take);
}

Task<> Constants::stream_source(const Constant& constant, const TakePiece& take) {
  const bool is_new = pool_->locked([&] { return pool_->already_read.insert(&constant).second; });
  for (uint64_t done = 0; done < constant.bytes(); done += kBytesInOneBreath) {
    co_await breathe();
    const Bytes piece = co_await constant.source->read(
        constant.offset + done, std::min(kBytesInOneBreath, constant.bytes() - done));
    if (on_read && is_new) on_read(piece.span.size());
    take(piece.span, done);
  }
}

Task<> Constants::stream_stack(const Constant& constant, const TakePiece& take) {
  size_t start = 0;
  const TakePiece in_place = [&](std::span<const std::byte> piece, size_t at) {
    take(piece, start + at);
  };
  for (const Constant* part : constant.operands) {
    co_await stream(part, in_place);
    start += part->bytes();
  }
}

Task<> Constants::stream_permuted(const Constant& constant, const TakePiece& take) {
  const Tensor whole = co_await load(constant.operands[0]);
  const int axis = std::get<op::Permute>(*constant.recipe).order[0];
  const int64_t rows = constant.shape[0];
  const size_t row_bytes = constant.bytes() / rows;
  const auto step =
      static_cast<int64_t>(kWordBytes * (kBytesInOneBreath / kWordBytes / row_bytes + 1));
  for (int64_t first = 0; first < rows; first += step) {
    co_await breathe();
    std::vector<int64_t> before = whole.shape(), after = constant.shape;
    before[axis] = after[0] = std::min(step, rows - first);
    const Tensor slab = uninitialized_tensor(constant.dtype, before);
    const Tensor piece = uninitialized_tensor(constant.dtype, after);
    pool_->evaluator(op::Slice{axis, first, after[0], 1}, {&whole, 1}, {&slab, 1});
    pool_->evaluator(*constant.recipe, {&slab, 1}, {&piece, 1});
    take(piece.bytes(), first * row_bytes);
  }
}

Task<> Constants::make_resident(const Constant* constant) {
  Tensor loaded = co_await load(constant);
  const std::lock_guard lock(pool_->mutex);
  const_cast<Constant*>(constant)->resident = std::move(loaded);  // the pool owns it
}

}  // namespace sanderling
