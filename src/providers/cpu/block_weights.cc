#include "providers/cpu/block_weights.h"

#include "providers/cpu/kernels.h"
#include "providers/cpu/workspace.h"

namespace sanderling::cpu {
namespace {

View words_of(const View& scales, int64_t block_words) {
  Lengths shape = scales.shape;
  shape.back() *= block_words;
  return View::dense(DType::I32, shape);
}

Packing packing_as_floats(const View& source, int threads) {
  Packing packing = Panels(transposed(View::dense(DType::F32, source.shape)), threads).packing();
  packing.key.insert(packing.key.end(), source.strides.begin(), source.strides.end());
  packing.pack = [source, pack = packing.pack](std::byte* from, std::byte* to, ThreadPool& pool) {
    std::vector<float> floats(source.size());
    auto* converted = reinterpret_cast<std::byte*>(floats.data());
    if (const auto copy = make_copy(source, View::dense(DType::F32, source.shape))) {
      run_once(*copy, {&from, 1}, {&converted, 1});
    }
    pack(converted, to, pool);
  };
  return packing;
}

}  // namespace

View transposed(View matrices) {
  std::swap(matrices.shape.back(), matrices.shape.end()[-2]);
  std::swap(matrices.strides.back(), matrices.strides.end()[-2]);
  return matrices;
}

BlockWeights::BlockWeights(const Spec& spec, const op::BlockMatMul& product)
    : op_(product),
      blocks_(spec.operands[2].shape.back()),
      block_words_(op_.block * op_.bits / 32),
      words_(transposed(words_of(spec.operands[2], block_words_)), spec.threads),
      scales_(transposed(spec.operands[2]), spec.threads) {}

std::map<int, Packing> BlockWeights::packings(const Spec& spec) const {
  std::map<int, Packing> all = {{1, words_.packing()}, {2, scales_.packing()}};
  if (op_.zero_points) all[3] = packing_as_floats(spec.operands[3], spec.threads);
  return all;
}

BlockPanel BlockWeights::panel(const Call& call, int64_t index, int64_t matrix) const {
  const auto floats = [&](int operand) {
    return reinterpret_cast<const float*>(call.operands[operand] + scales_.offset(matrix, index));
  };
  BlockPanel panel = form();
  panel.words = reinterpret_cast<const uint32_t*>(call.operands[1] + words_.offset(matrix, index));
  panel.scales = floats(2);
  panel.zeros = op_.zero_points ? floats(3) : nullptr;
  panel.width = scales_.width(index);
  return panel;
}

}  // namespace sanderling::cpu
