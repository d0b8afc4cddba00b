// Holds a provider against the CPU in float32, unfused.
#include <cmath>
#include <set>

#include "base/fail.h"
#include "base/scalar.h"
#include "numbers.h"
#include "report.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

constexpr double kFloat32Tolerance = 1e-4;

bool is_half(DType dtype) { return is_float(dtype) && bits_of(dtype) == 16; }

/// Values by name.
using Results = std::map<std::string, std::vector<NamedTensor>>;

struct Comparison {
  Results actual, reference;

  /// The largest among the value's tensors.
  double difference(const std::string& name) const {
    const auto& got = actual.at(name);
    const auto& expected = reference.at(name);
    if (got.size() != expected.size()) return HUGE_VAL;
    double largest = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      largest = std::max(largest, relative_difference(got[i].tensor, expected[i].tensor));
    }
    return largest;
  }

  /// Negative infinity does not count, since masks hold it on purpose.
  bool overflows(const std::string& name) const {
    return std::ranges::any_of(actual.at(name), [](const NamedTensor& named) {
      return is_half(named.tensor.dtype()) && holds_positive_infinity(named.tensor);
    });
  }

  /// Rounding in the narrowest type that the model uses carries over into all that follows it.
  double fair_tolerance() const {
    double tolerance = kFloat32Tolerance;
    for (const auto& [name, tensors] : actual) {
      for (const NamedTensor& named : tensors) {
        const DType dtype = named.tensor.dtype();
        if (is_half(dtype)) tolerance = std::max(tolerance, 1e-2);
        if (dtype != DType::Bool && bits_of(dtype) <= 8) tolerance = 3e-2;
      }
    }
    return tolerance;
  }
};

Results results_of(Session& session, const Inputs& inputs, const std::vector<std::string>& extra) {
  std::vector<std::string> names;
  for (const ValueInfo& output : session.model().outputs) names.push_back(output.name);
  names.insert(names.end(), extra.begin(), extra.end());
  const std::vector<AnyValue> values = session.run_any(inputs.values);
  Results results;
  for (size_t i = 0; i < values.size(); ++i) results[names[i]] = tensors_in(names[i], values[i]);
  return results;
}

Comparison compare(Session& session, const Arguments& args, const Inputs& inputs,
                   const std::vector<std::string>& extra_outputs) {
  SessionOptions options = session_options(args);
  options.providers = {{"cpu"}};
  options.optimize = false;
  options.config = {{"session.compute_in_float32", "1"}};
  options.extra_outputs = extra_outputs;
  Session reference(args.model, options);
  return {results_of(session, inputs, extra_outputs), results_of(reference, inputs, extra_outputs)};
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

/// The reference computes in float32, but hands its values back in the model's types, so a value
/// that overflows 16 bits looks the same in both. It takes the blame if a later one departs.
Json first_departure(const ModelInfo& model, const Comparison& values, double tolerance) {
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
      const double difference = values.difference(name);
      if (difference > tolerance) return overflow.is_null() ? place(difference) : overflow;
      if (overflow.is_null() && values.overflows(name)) overflow = place(HUGE_VAL);
    }
  }
  return {};
}

std::string difference_text(double difference) {
  return std::isfinite(difference) ? text("{:.1e}", difference) : "shape, NaN or infinity";
}

}  // namespace

Json check(const Arguments& args) {
  SessionOptions options = session_options(args);
  if (options.providers.empty()) options.providers = {{"webgpu"}};
  Session session(args.model, options);
  const ModelInfo model = session.model();
  const Inputs inputs = gather_inputs(model, args);
  Json report = begin_report(args, session, inputs);

  // Exposing inner values undoes fusion, so the verdict comes from the plan that users run.
  const Comparison outputs = compare(session, args, inputs, {});
  double tolerance = args.tolerance.value_or(outputs.fair_tolerance());
  double largest = 0;
  Json listed = Json::array();
  for (const ValueInfo& output : model.outputs) {
    const double difference = outputs.difference(output.name);
    listed.push_back({{"name", output.name}, {"difference", difference}});
    largest = std::max(largest, difference);
  }

  Json departure;
  if (largest > tolerance || args.every_node) {
    options.extra_outputs = inner_values(model);
    session = Session(args.model, options);
    const Comparison values = compare(session, args, inputs, options.extra_outputs);
    tolerance = args.tolerance.value_or(values.fair_tolerance());
    if (largest > tolerance || args.every_node)
      departure = first_departure(model, values, tolerance);
  }
  report.update({{"outputs", listed},
                 {"tolerance", tolerance},
                 {"agrees", largest <= tolerance && departure.is_null()},
                 {"first_departure", departure}});
  return report;
}

void show_check(const Json& report, const Arguments&) {
  show_title(report);
  show_inputs(report);
  const double tolerance = report["tolerance"];
  print_heading("Relative L2 difference from the CPU in float32");
  Table table("lll");
  for (const Json& output : report["outputs"]) {
    const double difference = output["difference"];
    const bool close = difference <= tolerance;
    table.add({{close ? "✓" : "✗", close ? Style::Green : Style::Red},
               string_of(output["name"]),
               difference_text(difference)});
  }
  table.print();
  print();

  const Json& departure = report["first_departure"];
  if (report["agrees"]) {
    print(text("{} within {:.0e}", styled("Agrees", Style::Green), tolerance));
  } else if (departure.is_null()) {
    print(text("{} by more than {:.0e}, but no node does by itself: suspect a fused kernel",
               styled("Departs", Style::Red), tolerance));
  } else {
    print(text("{} by more than {:.0e}, first at", styled("Departs", Style::Red), tolerance));
    Table where("ll");
    where.add({{"node", Style::Dim},
               text("{} '{}' (number {})", string_of(departure["op_type"]),
                    string_of(departure["node"]), departure["index"].dump())});
    where.add({{"value", Style::Dim}, string_of(departure["value"])});
    where.add({{"difference", Style::Dim}, difference_text(departure["difference"])});
    where.print();
  }
}

}  // namespace sanderling::cli
