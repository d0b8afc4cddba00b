#include "providers/webgpu/tuner.h"

#include "base/background.h"
#include "providers/webgpu/trial.h"

namespace sanderling::webgpu {
namespace {

/// The device counts as idle once it has had no work for this long.
constexpr int kQuietMs = 100;
/// The slowest problems are raced, until they make up this share of the time, or are so many.
constexpr double kShareWorthRacing = 0.95;
constexpr int kMostRaces = 32;
/// A rival of a kernel that takes longer might hold the GPU until the system resets it.
constexpr double kLongestUs = 30000;
/// Bundles of one problem differ in their weights. A few in turn keep those out of the GPU's cache.
constexpr size_t kMostBundles = 8;
/// A rival that is far behind after the first round drops out.
constexpr size_t kRounds = 3;
constexpr double kFarBehind = 1.25;
/// What a rival must gain. Less may be noise.
constexpr double kClearGain = 0.97;

/// The holder, and then the estimate's first choices for its size of GPU.
std::vector<Leaning> leanings_like(Leaning holder) {
  constexpr int kRanks = 8;
  std::vector<Leaning> leanings = {holder};
  for (int rank = 0; rank < kRanks; ++rank) leanings.push_back({holder.cores, rank});
  return leanings;
}

/// The planner's own comes first. Other sizes of GPU make up for one that was misjudged.
std::vector<Leaning> leanings_for(int cores) {
  constexpr int kOtherRanks = 2;
  std::vector<Leaning> leanings = leanings_like({});
  for (const int told : {cores / 8, cores / 4, cores / 2, 2 * cores, 4 * cores, 8 * cores}) {
    for (int rank = 0; rank < kOtherRanks; ++rank) leanings.push_back({told, rank});
  }
  return leanings;
}

class Tuner {
 public:
  Tuner(KernelProvider& provider, const Catalogue& catalogue, Entrants entrants)
      : provider_(provider),
        lease_(catalogue.lease),
        device_(std::static_pointer_cast<GpuMemory>(provider.memory())),
        cores_(provider.target().gpu.cores),
        symbols_(values_of(catalogue.region.graph->symbols.all())),
        entrants_(std::move(entrants)) {}

  Task<> run() {
    Stopwatch stopwatch(device_->gpu());
    std::vector<Field> fields;
    double total_us = 0;
    for (const auto& [problem, bundles] : entrants_) {
      const Leaning leaning = device_->tunings.find(problem).value_or(Leaning());
      auto holder = co_await try_out(stopwatch, {&leaning, 1}, {bundles.data(), 1});
      if (holder.empty() || holder[0].us > kLongestUs) continue;
      co_await time(stopwatch, holder[0]);
      fields.push_back({problem, bundles, holder[0].us});
      total_us += fields.back().total_us();
    }
    double raced_us = 0;
    for (int i = 0; i < kMostRaces && raced_us < kShareWorthRacing * total_us; ++i) {
      Field& slowest = *std::ranges::max_element(fields, {}, &Field::total_us);
      if (!device_->tunings.find(slowest.problem)) co_await settle(stopwatch, slowest);
      raced_us += slowest.total_us();
      slowest.us = 0;
    }
  }

 private:
  struct Field {
    size_t problem;
    std::span<const size_t> bundles;
    double us;  // for each
    double total_us() const { return us * static_cast<double>(bundles.size()); }
  };

  /// Out of line, as reason_from in session/choice.cc explains.
  [[gnu::noinline]] Task<> settle(Stopwatch& stopwatch, const Field& field) {
    Leaning winner;
    try {
      winner = co_await race(stopwatch, field, leanings_for(cores_));
      if (winner.cores) winner = co_await race(stopwatch, field, leanings_like(winner));
    } catch (const Error& error) {
      // A rival that the driver refuses would be refused in the next process too.
      if (error.code() != ErrorCode::DeviceFailure || device_->is_lost()) throw;
      check_lease(std::unique_lock(lease_->mutex));
    }
    device_->tunings.settle(field.problem, winner);
    device_->gpu().keep(device_->tunings);
  }

  /// The first is the holder.
  Task<Leaning> race(Stopwatch& stopwatch, const Field& field, std::vector<Leaning> leanings) {
    const size_t count = std::min({field.bundles.size(), kMostBundles,
                                   1 + static_cast<size_t>(Stopwatch::kSliceUs / field.us)});
    auto trials = co_await try_out(stopwatch, leanings, field.bundles.first(count));
    if (trials.empty() || trials[0].leaning != leanings[0]) co_return leanings[0];
    // A GPU that has little to do changes its clock, so each rival is timed beside the holder.
    const std::span rivals = std::span(trials).subspan(1);
    std::vector<std::array<double, kRounds>> ratios(rivals.size());
    double least_ratio = 1, best_median = kClearGain;
    const Trial* winner = nullptr;
    for (size_t round = 0; round < kRounds; ++round) {
      for (size_t i = 0; i < rivals.size(); ++i) {
        auto& [first, second, third] = ratios[i];
        if (round > 0 && first > kFarBehind * least_ratio) continue;
        co_await time(stopwatch, trials[0]);
        co_await time(stopwatch, rivals[i]);
        ratios[i][round] = rivals[i].us / trials[0].us;
        if (round == 0) least_ratio = std::min(least_ratio, first);
        const double median =
            std::max(std::min(first, second), std::min(std::max(first, second), third));
        if (round + 1 < kRounds || median > best_median) continue;
        best_median = median;
        winner = &rivals[i];
      }
    }
    if (!winner) co_return leanings[0];
    winner->share_code(*device_);
    co_return winner->leaning;
  }

  Task<> time(Stopwatch& stopwatch, Trial& trial) {
    co_await until_idle();
    trial.us = co_await stopwatch.time(trial.commands, trial.us);
  }

  /// Gives a timed trial for each leaning that makes a difference.
  Task<std::vector<Trial>> try_out(Stopwatch& stopwatch, std::span<const Leaning> leanings,
                                   std::span<const size_t> bundles) {
    Props props(*device_, stopwatch);
    std::vector<Trial> trials;
    for (const Leaning leaning : leanings) {
      Trial trial{leaning};
      std::optional<bool> can_run;
      while (!can_run) {
        co_await until_idle();
        can_run = plan(trial, bundles, props);
      }
      const auto is_alike = [&](const Trial& other) { return trial.is_like(other); };
      if (*can_run && std::ranges::none_of(trials, is_alike)) trials.push_back(std::move(trial));
    }
    co_await props.compile(trials);
    // Each runs only once, which shows how often it fits a slice.
    for (Trial& trial : trials) co_await time(stopwatch, trial);
    co_return trials;
  }

  /// Gives whether the trial can be run, or nothing while the session is planning for itself.
  std::optional<bool> plan(Trial& trial, std::span<const size_t> bundles, Props& props) {
    const std::unique_lock lease(lease_->mutex);
    check_lease(lease);
    const std::unique_lock turn(provider_.preparing, std::try_to_lock);
    if (!turn) {
      ++device_->activity;
      return std::nullopt;
    }
    const Catalogue& catalogue = *lease_->catalogue;
    // In a browser the seat is that of the session's runs.
    struct Restore {
      Symbols& symbols;
      std::vector<int64_t> values = values_of(symbols.all());
      ~Restore() { symbols.assign(values); }
    } const restore{catalogue.region.graph->symbols};
    restore.symbols.assign(symbols_);
    return std::ranges::all_of(bundles, [&](size_t bundle) {
      const Kernel kernel(catalogue.region, catalogue.bundles[bundle], provider_.target(), false,
                          trial.leaning);
      return props.add(trial, kernel, catalogue.region, provider_.weights);
    });
  }

  void check_lease(const std::unique_lock<ForkSafe<std::mutex>>& /*held*/) const {
    if (!lease_->catalogue) fail(ErrorCode::Cancelled, "the plan is gone");
  }

  Task<> until_idle() {
    for (int pause_ms = 0;; pause_ms = kQuietMs) {
      co_await rest(pause_ms);
      check_lease(std::unique_lock(lease_->mutex));
      const uint64_t earlier = std::exchange(seen_activity_, device_->activity);
      if (earlier == seen_activity_ && device_->waiters == 0) co_return;
    }
  }

  KernelProvider& provider_;  // only under the lease
  std::shared_ptr<Catalogue::Lease> lease_;
  std::shared_ptr<GpuMemory> device_;
  int cores_;
  std::vector<int64_t> symbols_;
  Entrants entrants_;
  uint64_t seen_activity_ = UINT64_MAX;
};

}  // namespace

void race_when_idle(KernelProvider& provider, const Catalogue& catalogue, Entrants entrants) {
  const auto is_settled = [&](const auto& entry) {
    return provider.tunings()->find(entry.first).has_value();
  };
  if (std::ranges::all_of(entrants, is_settled)) return;
  const auto tuner = std::make_shared<Tuner>(provider, catalogue, std::move(entrants));
  in_background([tuner] { return tuner->run(); });
}

}  // namespace sanderling::webgpu
