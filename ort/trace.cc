#include "ort/trace.h"

#include <fmt/chrono.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "ort/slots.h"

namespace sanderling::ort {

bool Trace::is_open() const {
  const std::lock_guard lock(mutex_);
  return is_open_;
}

void Trace::add_run(Clock::time_point start, std::vector<KernelTime> kernels) {
  const std::lock_guard lock(mutex_);
  if (is_open_) runs_.push_back({start, Clock::now(), std::move(kernels)});
}

std::string Trace::finish() {
  using Json = nlohmann::json;
  using Microseconds = std::chrono::duration<double, std::micro>;
  const std::lock_guard lock(mutex_);
  if (!is_open_) return "";

  Json events = Json::array();
  const auto add = [&](const char* category, Text name, double at, double took, Json details) {
    events.push_back({{"cat", category},
                      {"name", name},
                      {"ph", "X"},
                      {"ts", at},
                      {"dur", took},
                      {"pid", 0},
                      {"tid", 0},
                      {"args", std::move(details)}});
  };
  for (const Run& run : runs_) {
    const double at = Microseconds(run.start - start_).count();
    add("Session", "model_run", at, Microseconds(run.end - run.start).count(), Json::object());
    for (const KernelTime& kernel : run.kernels) {
      add("Node", kernel.node, at + kernel.start_us, kernel.duration_us,
          {{"op_name", kernel.op}, {"provider", kernel.provider}, {"kernel", kernel.kernel}});
    }
  }
  const std::string name = fmt::format("{}_{:%F_%H-%M-%S}.json", prefix_.string(), start_);
  std::ofstream file(std::filesystem::path{name});
  file << events.dump(-1, ' ', false, Json::error_handler_t::replace) << std::flush;
  if (!file) fail(ORT_FAIL, "cannot write the profile '{}'", name);
  is_open_ = false;
  runs_.clear();
  return name;
}

}  // namespace sanderling::ort
