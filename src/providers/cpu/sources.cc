// Ops whose results come from outside the graph: Iota, Random and Host.
#include <numeric>

#include "base/buffer.h"
#include "base/lent_threads.h"
#include "providers/cpu/kernels.h"

namespace sanderling::cpu {
namespace {

/// A bijection in which each bit of the input changes half the bits of the output.
uint32_t mix(uint32_t x) {
  x = (x ^ x >> 16) * 0x85ebca6bU;
  x = (x ^ x >> 13) * 0xc2b2ae35U;
  return x ^ x >> 16;
}

Tensor borrow(const View& view, std::byte* data) {
  auto buffer = std::make_shared<Buffer>();
  buffer->host = data;
  buffer->size = view.size() * view.element_bytes();
  return TensorAccess::make(view.dtype, view.shape, std::move(buffer));
}

}  // namespace

std::unique_ptr<Kernel> make_iota(const Spec& spec) {
  return kernel_of("iota", [length = spec.results[0].size()](const Call& call) {
    std::iota(call.result<uint32_t>(), call.result<uint32_t>() + length, 0U);
  });
}

// A hash of the seed, the run and the position, in 32-bit arithmetic so that a GPU can match it.
std::unique_ptr<Kernel> make_random(const Spec& spec) {
  const uint64_t seed = spec.as<op::Random>().seed;
  return kernel_of("random", [seed, count = spec.results[0].size()](const Call& call) {
    constexpr uint32_t kGoldenRatio = 0x9e3779b9U;
    const uint32_t stream = mix(mix(static_cast<uint32_t>(seed) + kGoldenRatio) ^ seed >> 32);
    const uint32_t key = mix(stream + static_cast<uint32_t>(call.run_number) * kGoldenRatio);
    for_ranges(*call.pool, count, 4, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) {
        const uint32_t bits = mix(mix(static_cast<uint32_t>(i) + key) ^ stream);
        call.result<float>()[i] = static_cast<float>(bits >> 8) * 0x1p-24f;
      }
    });
  });
}

std::unique_ptr<Kernel> make_host(const Spec& spec) {
  return kernel_of("host", [op = spec.as<op::Host>(), operands = spec.operands,
                            expected = spec.results](const Call& call) {
    std::vector<Tensor> arguments;
    for (size_t i = 0; i < operands.size(); ++i) {
      arguments.push_back(borrow(operands[i], call.operands[i]));
    }
    const LentThreads threads(*call.pool);
    const std::vector<Tensor> results = (*op.function)(arguments);
    for (size_t i = 0; i < expected.size(); ++i) {
      const View& view = expected[i];
      if (i >= results.size() || results[i].dtype() != view.dtype ||
          results[i].shape() != view.shape) {
        fail(ErrorCode::Internal, "{} did not give a {}{} as its result {}", op.name,
             name_of(view.dtype), describe(view.shape), i);
      }
      std::copy_n(TensorAccess::buffer(results[i])->host, view.size() * view.element_bytes(),
                  call.results[i]);
      if (view.dtype == DType::String) call.keep->push_back(results[i]);
    }
  });
}

}  // namespace sanderling::cpu
