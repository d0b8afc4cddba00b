// What there is to know without timing: the devices, and a model with its plan.
#include "base/fail.h"
#include "parse.h"
#include "report.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

Json describe_shape(const std::vector<Axis>& shape) {
  Json axes = Json::array();
  for (const Axis& axis : shape) {
    axes.push_back(axis.size ? Json(*axis.size) : axis.name.empty() ? Json() : Json(axis.name));
  }
  return axes;
}

Json describe_all(const std::vector<ValueInfo>& values) {
  Json listed = Json::array();
  for (const ValueInfo& value : values) {
    listed.push_back({{"name", value.name},
                      {"dtype", name_of(value.dtype)},
                      {"shape", value.shape ? describe_shape(*value.shape) : Json()},
                      {"sequence", value.sequence},
                      {"optional", value.optional}});
    if (value.is_map()) listed.back()["key_dtype"] = name_of(value.key_dtype);
  }
  return listed;
}

Json describe_all(const std::vector<StepInfo>& steps) {
  Json listed = Json::array();
  for (const StepInfo& step : steps) {
    listed.push_back({{"stage", step.stage},
                      {"provider", step.provider},
                      {"op", step.op},
                      {"kernel", step.kernel},
                      {"type", step.type},
                      {"nodes", step.nodes},
                      {"reason", step.reason}});
  }
  return listed;
}

void show_signature(const Json& signature) {
  print_heading("Signature");
  Table table("lll");
  for (const auto& [key, role] :
       {std::pair{"inputs", "in"}, {"overridable_inputs", "default"}, {"outputs", "out"}}) {
    for (const Json& value : signature[key]) {
      const std::string type = text("{}{}{}", value["optional"] ? "optional " : "",
                                    value["sequence"] ? "sequence of " : "", type_text(value));
      table.add({{role, Style::Dim}, string_of(value["name"]), type});
    }
  }
  table.print();
}

void show_steps(const Json& steps) {
  print_heading("Plan");
  Table table("rlllll", {"", "on", "op", "kernel", "result", "nodes"});
  std::map<std::string, size_t> providers, reasons;
  size_t number = 0;
  for (const Json& step : steps) {
    const Json& nodes = step["nodes"];
    const std::string reason = step["reason"];
    std::string names = nodes.empty() ? "" : shortened(nodes[0], 44);
    if (nodes.size() > 1) names += text(" +{}", nodes.size() - 1);
    const std::string stage = step["stage"] == 0 ? "" : text("stage {}: ", step["stage"].dump());
    table.add({{text("{}{}", stage, ++number), Style::Dim},
               {step["provider"], reason.empty() ? Style::Cyan : Style::Yellow},
               shortened(step["op"], 40),
               shortened(step["kernel"], 32),
               shortened(step["type"], 48),
               {names, Style::Dim}});
    ++providers[step["provider"]];
    if (!reason.empty()) ++reasons[text("{}: {}", string_of(step["op"]), reason)];
  }
  table.print();

  print_heading("Placement");
  Table placement("rl");
  for (const auto& [provider, count] : providers) {
    placement.add({counted(count, "kernel"), "on " + provider});
  }
  for (const auto& [reason, count] : reasons) {
    placement.add({{text("{} ×", count), Style::Yellow}, reason});
  }
  placement.print();
}

}  // namespace

Json list_devices(const Arguments& args) {
  Json report = {{"version", version()}, {"devices", Json::array()}};
  if (args.check_devices) report["agrees"] = true;
  for (const DeviceInfo& device : devices()) {
    Json& listed = report["devices"].emplace_back(describe(device));
    listed["details"] = device.details;
    if (!args.check_devices) continue;
    try {
      listed["checks"] = check_device(device);
    } catch (const Error& error) {
      listed["checks"] = {{"device", error.what()}};
    }
    for (const Json& finding : listed["checks"]) {
      if (finding != "passed") report["agrees"] = false;
    }
  }
  return report;
}

void show_devices(const Json& report, const Arguments& args) {
  if (args.check_devices) print(text("sanderling {}\n", version()));
  for (const Json& device : report["devices"]) {
    const std::string id = text("{}:{}", string_of(device["provider"]), device["index"].dump());
    if (&device != &report["devices"].front()) print();
    print(text("{}  {}{}", styled(id, Style::Cyan), styled(device["name"], Style::Bold),
               styled(device["software"] ? "  emulated, so slow" : "", Style::Yellow)));
    Table table("ll");
    for (const auto& [key, value] : device["details"].items()) {
      table.add({{key, Style::Dim}, string_of(value)});
    }
    const Json checks = device.value("checks", Json::object());
    for (const auto& [family, finding] : checks.items()) {
      table.add({{"check of " + family, Style::Dim},
                 {string_of(finding), finding == "passed" ? Style::Plain : Style::Yellow}});
    }
    table.print();
  }
}

Json inspect(const Arguments& args) {
  Session session(args.model, session_options(args));
  const ModelInfo& model = session.model();
  // Only a run reveals the later stages and the sizes. Without one there is still the signature,
  // which tells the user what inputs to give.
  Inputs inputs;
  Json failure;
  try {
    inputs = gather_inputs(model, args);
    run_on(session, inputs);
  } catch (const Error& error) {
    failure = describe(error);
  }
  const Statistics statistics = session.statistics();
  Json report = begin_report(args, session, inputs);
  report.update({{"producer", model.producer},
                 {"opsets", model.opsets},
                 {"metadata", model.metadata},
                 {"nodes", model.nodes.size()},
                 {"signature",
                  {{"inputs", describe_all(model.inputs)},
                   {"overridable_inputs", describe_all(model.overridable_inputs)},
                   {"outputs", describe_all(model.outputs)}}},
                 {"steps", describe_all(session.steps())},
                 {"memory",
                  {{"file_weight_bytes", model.weight_bytes},
                   {"weight_bytes", statistics.weight_bytes},
                   {"plan_bytes", statistics.plan_bytes}}}});
  if (!failure.is_null()) {
    report.erase("steps");
    report.erase("memory");
    report["error"] = failure;
  }
  return report;
}

void show_inspect(const Json& report, const Arguments&) {
  show_title(report);
  const bool ran = !report.contains("error");
  std::vector<std::string> facts = {counted(report["nodes"], "node")};
  if (ran) facts[0] += " in " + counted(report["steps"].size(), "kernel");
  for (const auto& [domain, version] : report["opsets"].items()) {
    facts.push_back(text("{} {}", domain.empty() ? "opset" : domain, version.dump()));
  }
  const std::string producer = report["producer"];
  if (!producer.empty()) facts.push_back("from " + producer);
  print(styled(joined(facts), Style::Plain));

  show_signature(report["signature"]);
  show_inputs(report);
  if (!ran) return;
  if (!report["steps"].empty()) show_steps(report["steps"]);

  print_heading("Memory");
  const Json& memory = report["memory"];
  Table table("rl");
  table.add({bytes_text(memory["file_weight_bytes"]), "weights in the file"});
  table.add({bytes_text(memory["weight_bytes"]), "weights as packed for the device"});
  table.add({bytes_text(memory["plan_bytes"]), "working memory for these inputs"});
  table.print();
}

}  // namespace sanderling::cli
