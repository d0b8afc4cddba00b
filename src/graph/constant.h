// Constants, which are not in memory until someone needs them.
#pragma once

#include <memory>
#include <optional>

#include "base/source.h"
#include "graph/op.h"

namespace sanderling {

/// Bytes in memory, a range of a source, or a recipe: a core op on other constants. Equal recipes
/// are one Constant, so its address is a cache key for the life of the session.
struct Constant {
  DType dtype = DType::Undefined;
  std::vector<int64_t> shape;

  Tensor resident;

  std::shared_ptr<const Source> source;
  uint64_t offset = 0;  // elements narrower than a byte are packed there, low bits first

  std::optional<Op> recipe;
  std::vector<const Constant*> operands;
  int result = 0;
  size_t cost = 1;  // the loads and recipes that it takes to compute

  int64_t size() const;
  size_t bytes() const { return static_cast<size_t>(size()) * size_of(dtype); }
};

/// The constant under any Reshapes. An embedding table and the output layer may be one.
const Constant* with_same_bytes(const Constant* constant);

/// Computes one op on dense CPU tensors, into results that the caller has allocated.
using Evaluator = std::function<void(const Op&, std::span<const Tensor> operands,
                                     std::span<const Tensor> results)>;

/// Thrown by code that cannot wait, when it needs a constant that is still in its source. The
/// caller makes it resident and tries again.
struct NeedsConstant {
  const Constant* constant;
};

using TakePiece = std::function<void(std::span<const std::byte> piece, size_t offset)>;
/// With a breath (base/breath.h) before each.
Task<> give_in_pieces(std::span<const std::byte> bytes, const TakePiece& take);

/// Owns a session's constants. Any thread may use it, but only a compile may make one resident or
/// look at Constant::resident.
class Constants {
 public:
  /// Constants up to this many bytes are worth keeping in memory.
  static constexpr size_t kSmallBytes = 1024;

  explicit Constants(Evaluator evaluator);
  ~Constants();

  const Constant* add(Tensor tensor);
  /// Throws if the range is not inside the source.
  const Constant* add(DType type, std::vector<int64_t> shape, std::shared_ptr<const Source> source,
                      uint64_t offset);
  /// `op` and `results` hold no symbols.
  std::vector<const Constant*> derive(const Op& op, std::vector<const Constant*> operands,
                                      std::span<const TensorType> results);

  /// The elements, dense, aligned to their size and read-only. Nothing is kept: the caller caches
  /// what it makes of them.
  Task<Tensor> load(const Constant* constant);
  /// The same without waiting. Throws NeedsConstant.
  Tensor read(const Constant* constant);
  /// As load(), for elements that the caller only passes on. Many come in pieces, which start on
  /// multiples of 4, and need not be in memory all at once.
  Task<> stream(const Constant* constant, const TakePiece& take);
  Task<> make_resident(const Constant* constant);

  const Evaluator& evaluator() const;

  /// Told the size of each range as it is first read.
  std::function<void(uint64_t bytes)> on_read;

 private:
  Task<> stream_source(const Constant& constant, const TakePiece& take);
  Task<> stream_stack(const Constant& constant, const TakePiece& take);
  Task<> stream_permuted(const Constant& constant, const TakePiece& take);

  struct Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace sanderling
