// The time of whole runs (bench) and of each kernel (profile).
#include "base/fail.h"
#include "report.h"
#include "system.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

constexpr double kBenchMilliseconds = 2000;
constexpr int kFewestRuns = 5;
constexpr int kBarWidth = 20;

double timed_run(Session& session, const Inputs& inputs, const RunOptions& options) {
  const Stopwatch watch;
  run_on(session, inputs, options);
  return watch.milliseconds();
}

/// Moves the inputs to the session's device, and returns options that leave the outputs there.
RunOptions keep_on_device(const Session& session, Inputs& inputs) {
  const Device device = session.device().device;
  for (auto& [name, value] : inputs.values) {
    auto* tensor = std::get_if<Tensor>(&value);
    if (tensor && tensor->dtype() != DType::String) *tensor = tensor->to(device);
  }
  RunOptions options;
  for (const ValueInfo& output : session.model().outputs) {
    if (output.dtype == DType::String || output.is_map()) continue;
    options.output_devices[output.name] = device;
  }
  return options;
}

double total_us(const std::vector<KernelTime>& kernels) {
  double total = 0;
  for (const KernelTime& kernel : kernels) total += kernel.duration_us;
  return total;
}

Json chrome_trace(const std::vector<KernelTime>& kernels) {
  Json events = Json::array();
  for (const KernelTime& kernel : kernels) {
    events.push_back({{"name", kernel.node},
                      {"cat", kernel.provider},
                      {"ph", "X"},
                      {"ts", kernel.start_us},
                      {"dur", kernel.duration_us},
                      {"pid", 0},
                      {"tid", kernel.provider == "cpu" ? 0 : 1},
                      {"args", {{"op", kernel.op}, {"kernel", kernel.kernel}}}});
  }
  return {{"traceEvents", events}};
}

struct Share {
  double us = 0;
  std::vector<std::string> labels;
};

/// A table of the `top` largest shares, each with its time, its part of the total and a bar.
void show_shares(std::vector<Share> shares, double total, size_t top,
                 const std::vector<std::string>& label_titles) {
  std::ranges::stable_sort(shares, std::greater(), &Share::us);
  std::vector<std::string> titles = {"time", "share", ""};
  titles.insert(titles.end(), label_titles.begin(), label_titles.end());
  Table table("rrl" + std::string(label_titles.size(), 'l'), titles);
  const auto add = [&](const Share& share, double length) {
    std::vector<Table::Cell> row = {time_text(share.us / 1e3),
                                    text("{:.1f}%", total > 0 ? 100 * share.us / total : 0),
                                    {bar(length, kBarWidth), Style::Cyan}};
    row.insert(row.end(), share.labels.begin(), share.labels.end());
    table.add(std::move(row));
  };
  const size_t shown = top ? std::min(top, shares.size()) : shares.size();
  Share rest{.labels = {text("… {} more", shares.size() - shown)}};
  for (size_t i = 0; i < shown; ++i) add(shares[i], shares[i].us / shares[0].us);
  for (size_t i = shown; i < shares.size(); ++i) rest.us += shares[i].us;
  if (shown < shares.size()) add(rest, 0);
  table.print();
}

}  // namespace

Json bench(const Arguments& args) {
  const Stopwatch loading;
  Session session(args.model, session_options(args));
  const double load_ms = loading.milliseconds();
  Inputs inputs = gather_inputs(session.model(), args);
  const RunOptions options = args.on_device ? keep_on_device(session, inputs) : RunOptions();
  const double first_run_ms = timed_run(session, inputs, options);
  for (int i = 0; i < args.warmup; ++i) timed_run(session, inputs, options);

  const Statistics before = session.statistics();
  std::vector<double> times;
  double sum = 0;
  const size_t runs = args.runs.value_or(kFewestRuns);
  while (times.size() < runs || (!args.runs && sum < kBenchMilliseconds)) {
    sum += times.emplace_back(timed_run(session, inputs, options));
  }
  const Statistics after = session.statistics();
  std::ranges::sort(times);
  const auto count = static_cast<double>(times.size());
  const auto per_run = [&](uint64_t Statistics::* counter) {
    return static_cast<double>(after.*counter - before.*counter) / count;
  };

  Json report = begin_report(args, session, inputs);
  report.update({{"on_device", args.on_device},
                 {"load_ms", load_ms},
                 {"first_run_ms", first_run_ms},
                 {"runs", times.size()},
                 {"min_ms", times.front()},
                 {"median_ms", times[times.size() / 2]},
                 {"mean_ms", sum / count},
                 {"p90_ms", times[times.size() * 9 / 10]},
                 {"max_ms", times.back()},
                 {"dispatches_per_run", per_run(&Statistics::dispatches)},
                 {"submits_per_run", per_run(&Statistics::submits)},
                 {"weight_bytes", after.weight_bytes},
                 {"plan_bytes", after.plan_bytes},
                 {"peak_resident_bytes", peak_resident_bytes()}});
  return report;
}

void show_bench(const Json& report, const Arguments&) {
  show_title(report);
  show_inputs(report);
  print_heading(text("Time, {}", report["on_device"] ? "data on the device" : "host to host"));
  Table table("lrl");
  table.add({"load", time_text(report["load_ms"])});
  table.add({"first run", time_text(report["first_run_ms"])});
  table.add({"fastest", time_text(report["min_ms"])});
  table.add({{"median", Style::Bold},
             {time_text(report["median_ms"]), Style::Bold},
             {text("of {}; {:.1f} a second", counted(report["runs"], "run"),
                   1e3 / number_of(report["median_ms"])),
              Style::Dim}});
  table.add({"90th percentile", time_text(report["p90_ms"])});
  table.add({"slowest", time_text(report["max_ms"])});
  table.print();

  print_heading("Resources");
  Table resources("lr");
  resources.add({"weights", bytes_text(report["weight_bytes"])});
  resources.add({"working memory", bytes_text(report["plan_bytes"])});
  resources.add({"peak of the process", bytes_text(report["peak_resident_bytes"])});
  if (report["submits_per_run"] > 0) {
    resources.add({"dispatches a run", text("{:g}", number_of(report["dispatches_per_run"]))});
    resources.add({"submits a run", text("{:g}", number_of(report["submits_per_run"]))});
  }
  resources.print();
}

Json profile(const Arguments& args) {
  Session session(args.model, session_options(args));
  const Inputs inputs = gather_inputs(session.model(), args);
  run_on(session, inputs);
  std::vector<std::vector<KernelTime>> runs(args.runs.value_or(kFewestRuns));
  for (std::vector<KernelTime>& kernels : runs) run_on(session, inputs, {.profile = &kernels});
  std::ranges::sort(runs, {}, total_us);
  const std::vector<KernelTime>& median = runs[runs.size() / 2];

  Json report = begin_report(args, session, inputs);
  report["runs"] = runs.size();
  report["total_us"] = total_us(median);
  report["kernels"] = Json::array();
  for (const KernelTime& kernel : median) {
    report["kernels"].push_back({{"node", kernel.node},
                                 {"op", kernel.op},
                                 {"kernel", kernel.kernel},
                                 {"provider", kernel.provider},
                                 {"start_us", kernel.start_us},
                                 {"duration_us", kernel.duration_us}});
  }
  if (!args.trace.empty()) {
    write_file(args.trace, json_text(chrome_trace(median)));
    report["trace"] = args.trace;
  }
  return report;
}

void show_profile(const Json& report, const Arguments& args) {
  show_title(report);
  show_inputs(report);
  std::vector<Share> nodes, variants;
  std::map<std::pair<std::string, std::string>, std::pair<double, size_t>> sums;
  for (const Json& kernel : report["kernels"]) {
    const double us = kernel["duration_us"];
    nodes.push_back({us,
                     {shortened(kernel["node"], 44), shortened(kernel["op"], 28),
                      string_of(kernel["kernel"]), string_of(kernel["provider"])}});
    auto& [sum, count] = sums[{kernel["kernel"], kernel["provider"]}];
    sum += us;
    ++count;
  }
  for (const auto& [variant, sum] : sums) {
    variants.push_back({sum.first, {variant.first, variant.second, text("{}", sum.second)}});
  }
  const double total = report["total_us"];
  print_heading("By node");
  show_shares(std::move(nodes), total, args.top, {"node", "op", "kernel", "on"});
  print_heading("By kernel");
  show_shares(std::move(variants), total, args.top, {"kernel", "on", "count"});
  print(text("\n{} in {}, in the median of {}", styled(time_text(total / 1e3), Style::Bold),
             counted(report["kernels"].size(), "kernel"), counted(report["runs"], "run")));
  if (report.contains("trace")) print("Wrote " + styled(report["trace"], Style::Bold));
}

}  // namespace sanderling::cli
