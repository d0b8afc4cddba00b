// Holds a provider against a reference, and finds the node at which it leaves the CPU in float32.
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/scalar.h"
#include "numbers.h"
#include "plain.h"
#include "reference.h"
#include "report.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

struct Tolerance {
  double least = 0;
  std::map<std::string, double> noise;

  double of(const std::string& value) const {
    constexpr double kMargin = 2;
    const auto measured = noise.find(value);
    return measured == noise.end() ? least : std::max(least, kMargin * measured->second);
  }
};

/// Whether the node rounds to integers, and each came out the same or as its neighbour.
bool rounds_either_way(const NodeInfo& node, const std::vector<NamedTensor>& actual,
                       const std::vector<NamedTensor>& plain) {
  return quantizes(node) && actual.size() == 1 && plain.size() == 1 &&
         is_integer(actual[0].tensor.dtype()) && within_one_step(actual[0].tensor, plain[0].tensor);
}

/// Negative infinity does not count, since masks hold it on purpose.
bool overflows(const std::vector<NamedTensor>& value) {
  return std::ranges::any_of(value, [](const NamedTensor& named) {
    return is_half(named.tensor.dtype()) && holds_positive_infinity(named.tensor);
  });
}

std::vector<std::string> inner_values(const ModelInfo& model) {
  std::set<std::string> seen = {""};
  for (const ValueInfo& output : model.outputs) seen.insert(output.name);
  std::vector<std::string> names;
  for (const NodeInfo& node : model.nodes) {
    for (const std::string& name : node.outputs) {
      if (seen.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

/// The CPU computes in float32, but hands its values back in the model's types, so a value that
/// overflows 16 bits looks the same in both. It takes the blame if a later one departs.
Json first_departure(const ModelInfo& model, const Results& actual, const Results& plain,
                     const Tolerance& tolerance) {
  Json overflow;
  for (size_t i = 0; i < model.nodes.size(); ++i) {
    const NodeInfo& node = model.nodes[i];
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const auto place = [&](double difference) -> Json {
        return {{"index", i},
                {"node", node.name},
                {"op_type", node.op_type},
                {"value", name},
                {"difference", difference}};
      };
      const double difference = difference_in(name, actual, plain);
      if (difference > tolerance.of(name) &&
          !rounds_either_way(node, actual.at(name), plain.at(name)))
        return overflow.is_null() ? place(difference) : overflow;
      if (overflow.is_null() && overflows(actual.at(name))) overflow = place(HUGE_VAL);
    }
  }
  return {};
}

void warn_if_not_finite(const std::vector<NamedTensor>& value) {
  for (const auto& [name, tensor] : value) {
    if (!is_float(tensor.dtype()) || tensor.size() == 0) continue;
    if (summarise(tensor).not_finite < tensor.size()) continue;
    log_line("warning", text("'{}' has no finite element, so comparing it says little", name));
  }
}

std::string difference_text(double difference) {
  return std::isfinite(difference) ? text("{:.1e}", difference) : "shape, NaN or infinity";
}

void show_verdict(const Json& report) {
  const double tolerance = report["tolerance"];
  if (report["agrees"]) {
    return print(text("{} within {:.1e}", styled("Agrees", Style::Green), tolerance));
  }
  const std::string departs = styled("Departs", Style::Red);
  const Json& departure = report["first_departure"];
  if (departure.is_null()) {
    return print(departs + (report["agrees_with_cpu"]
                                ? ", but agrees with our CPU in float32: suspect how we read the "
                                  "model, or that the reference had other inputs"
                                : ", but no node does by itself: suspect a fused kernel"));
  }
  print(departs + ", and leaves our CPU in float32 first at");
  Table where("ll");
  where.add({{"node", Style::Dim},
             text("{} '{}' (number {})", string_of(departure["op_type"]),
                  string_of(departure["node"]), departure["index"].dump())});
  where.add({{"value", Style::Dim}, string_of(departure["value"])});
  where.add({{"difference", Style::Dim}, difference_text(departure["difference"])});
  where.print();
}

}  // namespace

Json check(const Arguments& args) {
  const bool with_cpu = args.references.empty();
  SessionOptions options = session_options(args);
  if (options.providers.empty() && with_cpu) options.providers = {{"webgpu"}};
  Session session(args.model, options);
  const ModelInfo model = session.model();
  const Inputs inputs = gather_inputs(model, args);
  Json report = begin_report(args, session, inputs);

  // Exposing inner values undoes fusion, so the verdict comes from the plan that users run.
  const Results outputs = results_of(session, inputs, {});
  const Reference reference = with_cpu
                                  ? Reference{"our CPU in float32", plain_results(args, inputs, {})}
                                  : load_reference(args, model, inputs);
  Tolerance tolerance{args.tolerance.value_or(tolerance_for_types(model, outputs))};
  const auto matches = [&](const Results& other) {
    return std::ranges::all_of(outputs, [&](const auto& output) {
      const std::string& name = output.first;
      return !other.contains(name) || difference_in(name, outputs, other) <= tolerance.of(name);
    });
  };
  const auto needs_nodes = [&] { return args.every_node || !matches(reference.outputs); };

  Json departure;
  bool agrees_with_cpu = false;
  if (needs_nodes()) {
    const std::vector<std::string>& inner = options.extra_outputs = inner_values(model);
    const Results plain = plain_results(args, inputs, inner);
    if (!args.tolerance) {
      tolerance = {tolerance_for_types(model, plain),
                   rounding_noise(args, model, inputs, inner, plain)};
    }
    if (needs_nodes()) {
      session = Session(args.model, options);
      departure = first_departure(model, results_of(session, inputs, inner), plain, tolerance);
    }
    agrees_with_cpu = !with_cpu && matches(plain);
  }

  double loosest = tolerance.least;
  Json compared = Json::array(), left_out = Json::array();
  for (const ValueInfo& output : model.outputs) {
    const std::string& name = output.name;
    if (!reference.outputs.contains(name)) {
      left_out.push_back(name);
      continue;
    }
    compared.push_back({{"name", name},
                        {"difference", difference_in(name, outputs, reference.outputs)},
                        {"tolerance", tolerance.of(name)}});
    loosest = std::max(loosest, tolerance.of(name));
    warn_if_not_finite(outputs.at(name));
  }
  if (constexpr double kLoose = 0.5; loosest > kLoose && !args.tolerance) {
    log_line(
        "warning",
        "on these inputs rounding alone changes an output so much that comparing it says little");
  }
  const bool agrees = matches(reference.outputs) && departure.is_null();
  report.update({{"reference", reference.name},
                 {"outputs", compared},
                 {"not_compared", left_out},
                 {"tolerance", loosest},
                 {"agrees", agrees},
                 {"first_departure", departure}});
  if (!agrees) report["agrees_with_cpu"] = agrees_with_cpu && departure.is_null();
  return report;
}

void show_check(const Json& report, const Arguments& args) {
  show_title(report);
  show_inputs(report);
  print_heading("Relative L2 difference from " + string_of(report["reference"]));
  Table table("llll");
  for (const Json& output : report["outputs"]) {
    const double difference = output["difference"];
    const bool close = difference <= number_of(output["tolerance"]);
    table.add({{close ? "✓" : "✗", close ? Style::Green : Style::Red},
               string_of(output["name"]),
               difference_text(difference),
               {text("{:.1e} allowed", number_of(output["tolerance"])), Style::Dim}});
  }
  for (const Json& name : report["not_compared"])
    table.add({{"?", Style::Yellow}, string_of(name), "not in the reference"});
  table.print();
  print();
  show_verdict(report);
  if (args.references.empty()) {
    print(styled("Both sides are Sanderling; for another's answer add --reference ort, or a file",
                 Style::Dim));
  }
}

}  // namespace sanderling::cli
