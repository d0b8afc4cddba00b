#include "providers/cuda/provider.h"

#include "base/fork.h"
#include "base/native/budget.h"
#include "base/native/platform.h"
#include "providers/cuda/executable.h"
#include "providers/cuda/libraries.h"
#include "providers/cuda/options.h"
#include "providers/cuda/target.h"

namespace sanderling::cuda {
namespace {

/// The oldest that CUDA 13 compiles for: Turing.
constexpr int kOldestArchitecture = 75;
/// A region whose sizes keep changing would spend longer on races than they save.
constexpr uint64_t kBindsThatRace = 4;

int device_count() {
  int count = 0;
  driver().device_count(&count);
  return count;
}

struct Opened {
  explicit Opened(int index) : gpu(std::make_shared<Gpu>(index)) { guard_exit_of_children(); }
  std::shared_ptr<Gpu> gpu;
  Libraries libraries;
};

Opened& open(int index) {
  claim_driver(DeviceKind::Cuda);
  if (const int count = device_count(); index < 0 || index >= count) {
    fail(ErrorCode::ProviderUnavailable, "there is no CUDA device {}; this machine has {}", index,
         count);
  }
  // Never destroyed: at exit the driver may be gone already.
  static auto& opened = *new std::map<int, Opened>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return opened.try_emplace(index, index).first->second;
}

/// Names all that is missing at once.
void load_libraries() {
  std::string missing;
  const auto attempt = [&](const auto& load) {
    try {
      load();
    } catch (const Error& error) {
      missing += text("{}{}", missing.empty() ? "" : "\n    ", error.what());
    }
  };
  claim_driver(DeviceKind::Cuda);
  driver();
  attempt(nvrtc);
  attempt(cublas);
  attempt(cudnn);
  if (!missing.empty()) fail(ErrorCode::ProviderUnavailable, "{}", missing);
}

DeviceInfo info_of(int index) {
  int device = 0;
  size_t bytes = 0;
  std::array<char, 256> name = {};
  driver().device_at(&device, index);
  driver().device_name(name.data(), name.size(), device);
  driver().device_bytes(&bytes, device);
  const int architecture = architecture_of(index);
  return {.device = {DeviceKind::Cuda, index},
          .name = name.data(),
          .details = {{"compute capability", text("{}.{}", architecture / 10, architecture % 10)},
                      {"memory", text("{} MiB", bytes >> 20)}}};
}

class CudaProvider : public KernelProvider {
 public:
  CudaProvider(const ProviderContext& session, Opened& opened, const Options& options)
      : KernelProvider(session, info_of(options.device), opened.gpu), gpu_(*opened.gpu) {
    limit_device_memory(options.memory_limit);
    const bool race = options.race && !context.deterministic;
    target_.tf32 = options.tf32;
    target_.routine_for = [this, &opened, race](const Problem& problem) {
      using enum Libraries::Search;
      const auto search = earlier_binds_[current_seat()] < kBindsThatRace ? Race : EarlierRace;
      return opened.libraries.find(problem, race ? search : Heuristic,
                                   static_cast<GpuQueue&>(*queue()));
    };
  }
  ~CudaProvider() override {
    weights.clear();
    gpu_.leave();
  }

  const Target& target() const override { return target_; }

 private:
  std::unique_ptr<Executable> make_executable(Catalogue& catalogue) override {
    return cuda::make_executable(*this, catalogue, earlier_binds_[current_seat()]);
  }

  Gpu& gpu_;
  CudaTarget target_{gpu_.cores(), context.optimize};
  /// Of the region that each seat is binding.
  std::array<uint64_t, kMostSeats> earlier_binds_ = {};
};

}  // namespace

std::vector<DeviceInfo> devices() {
  std::vector<DeviceInfo> infos;
  try {
    load_libraries();
    for (int index = 0; index < device_count(); ++index) {
      if (architecture_of(index) >= kOldestArchitecture) infos.push_back(info_of(index));
    }
  } catch (const Error&) {
    // A session that asks for the provider is told the reason.
  }
  return infos;
}

std::unique_ptr<Provider> start_provider(const ProviderContext& context,
                                         const std::map<std::string, std::string>& given) {
  const Options options(given);
  load_libraries();
  Opened& opened = open(options.device);
  if (architecture_of(options.device) < kOldestArchitecture) {
    fail(ErrorCode::ProviderUnavailable, "{} is too old: CUDA 13 needs compute capability 7.5",
         info_of(options.device).name);
  }
  return std::make_unique<CudaProvider>(context, opened, options);
}

std::shared_ptr<DeviceMemory> memory_of(int index) { return open(index).gpu; }

void synchronize(int index) { open(index).gpu->synchronize(); }

}  // namespace sanderling::cuda
