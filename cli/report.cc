#include "report.h"

#include "base/fail.h"
#include "parse.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

ProviderChoice parse_provider(const std::string& argument) {
  const std::vector<std::string> pieces = split(argument, ":");
  if (pieces.empty()) fail(ErrorCode::InvalidArgument, "a provider has no name");
  ProviderChoice choice{pieces[0]};
  for (size_t i = 1; i < pieces.size(); ++i) choice.options.insert(parse_setting(pieces[i]));
  return choice;
}

}  // namespace

SessionOptions session_options(const Arguments& args) {
  SessionOptions options{.threads = args.threads, .optimize = !args.no_fusion};
  for (const std::string& name : args.providers) options.providers.push_back(parse_provider(name));
  for (const std::string& entry : args.config) options.config.insert(parse_setting(entry));
  if (args.no_fallback) options.config["session.disable_cpu_ep_fallback"] = "1";
  options.log_level = args.verbose ? LogLevel::Verbose : LogLevel::Warning;
  options.on_log = [](LogLevel level, const std::string& message) {
    log_line(level < LogLevel::Warning ? "note" : "warning", message);
  };
  options.on_progress = Progress();
  return options;
}

std::vector<AnyValue> run_on(Session& session, const Inputs& inputs, const RunOptions& options) {
  try {
    return session.run_any(inputs.values, options);
  } catch (const Error& error) {
    if (inputs.advice.empty()) throw;
    fail(error.code(), "{}\n{}", error.what(), inputs.advice);
  }
}

Json describe(const Error& error) {
  return {{"code", name_of(error.code())}, {"message", error.what()}};
}

Json describe(const DeviceInfo& device) {
  return {{"provider", name_of(device.device.kind)},
          {"index", device.device.index},
          {"name", device.name},
          {"software", device.software}};
}

Json describe(const NamedTensor& named) {
  return {{"name", named.name},
          {"dtype", name_of(named.tensor.dtype())},
          {"shape", named.tensor.shape()}};
}

Json begin_report(const Arguments& args, const Session& session, const Inputs& inputs) {
  Json listed = Json::array();
  for (const auto& [name, value] : inputs.values) {
    for (const NamedTensor& named : tensors_in(name, value)) {
      listed.push_back(describe(named));
      listed.back()["source"] = inputs.sources.at(name);
      listed.back()["made_up"] = inputs.made_up.contains(name);
    }
  }
  return {{"model", args.model},
          {"device", describe(session.device())},
          {"inputs", listed},
          {"advice", inputs.advice}};
}

void show_title(const Json& report) {
  const Json& device = report["device"];
  const std::string name = string_of(device["name"]) + (device["software"] ? ", emulated" : "");
  print(text("{} on {}  {}", styled(report["model"], Style::Bold),
             styled(device["provider"], Style::Cyan), styled(name, Style::Dim)));
}

void show_inputs(const Json& report) {
  if (report["inputs"].empty()) return;
  print_heading("Inputs");
  Table table("lll");
  for (const Json& input : report["inputs"]) {
    table.add({string_of(input["name"]), type_text(input), {input["source"], Style::Dim}});
  }
  table.print();
  for (const std::string& line : split(string_of(report["advice"]), "\n"))
    print("  " + styled(line, Style::Yellow));
}

std::string type_text(const Json& value) {
  if (value.contains("key_dtype")) {
    return text("map({}, {})", string_of(value["key_dtype"]), string_of(value["dtype"]));
  }
  std::vector<std::string> axes;
  for (const Json& axis : value["shape"]) {
    axes.push_back(axis.is_string() ? string_of(axis) : axis.is_null() ? "?" : axis.dump());
  }
  const std::string shape = value["shape"].is_null() ? "…" : joined(axes);
  return text("{}[{}]", string_of(value["dtype"]), shape);
}

std::string json_text(const Json& json) {
  // As ASCII, so that no name in it can hold a control character.
  return json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace sanderling::cli
