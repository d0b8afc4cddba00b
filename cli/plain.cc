#include "plain.h"

#include <cmath>

#include "base/scalar.h"
#include "nudge.h"
#include "numbers.h"
#include "report.h"

namespace sanderling::cli {
namespace {

SessionOptions plain_options(const Arguments& args, const std::vector<std::string>& extra) {
  SessionOptions options = session_options(args);
  options.providers = {{"cpu"}};
  options.optimize = false;
  options.config = {{"session.compute_in_float32", "1"}};
  options.extra_outputs = extra;
  return options;
}

Session nudged_session(const Arguments& args, const SessionOptions& options, std::mt19937& random) {
  const auto model = std::make_shared<std::string>(read_file(args.model));
  nudge_weights(*model, random);
  try {
    return Session(std::as_bytes(std::span(*model)), options, model);
  } catch (const Error&) {
    return Session(args.model, options);  // its weights are in other files
  }
}

}  // namespace

Results results_of(Session& session, const Inputs& inputs, const std::vector<std::string>& extra) {
  std::vector<std::string> names;
  for (const ValueInfo& output : session.model().outputs) names.push_back(output.name);
  names.insert(names.end(), extra.begin(), extra.end());
  const std::vector<AnyValue> values = run_on(session, inputs);
  Results results;
  for (size_t i = 0; i < values.size(); ++i) results[names[i]] = tensors_in(names[i], values[i]);
  return results;
}

Results plain_results(const Arguments& args, const Inputs& inputs,
                      const std::vector<std::string>& extra) {
  Session plain(args.model, plain_options(args, extra));
  return results_of(plain, inputs, extra);
}

double difference_in(const std::string& name, const Results& actual, const Results& reference) {
  const auto& got = actual.at(name);
  const auto& expected = reference.at(name);
  if (got.size() != expected.size()) return HUGE_VAL;
  double largest = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    largest = std::max(largest, relative_difference(got[i].tensor, expected[i].tensor));
  }
  return largest;
}

double tolerance_for_types(const ModelInfo& model, const Results& values) {
  constexpr double kFloat32 = 1e-4, kHalf = 1e-2, kBytes = 3e-2;
  if (std::ranges::any_of(model.nodes, quantizes)) return kBytes;
  // That operator may round its input to 8 bits, in small blocks.
  const bool blocks = std::ranges::count(model.nodes, "MatMulNBits", &NodeInfo::op_type) > 0;
  double tolerance = blocks ? kHalf : kFloat32;
  for (const auto& [name, tensors] : values) {
    for (const NamedTensor& named : tensors) {
      const DType dtype = named.tensor.dtype();
      if (dtype != DType::Bool && bits_of(dtype) <= 8) return kBytes;
      if (is_half(dtype)) tolerance = kHalf;
    }
  }
  return tolerance;
}

bool quantizes(const NodeInfo& node) {
  const std::string& type = node.op_type;
  return type == "QuantizeLinear" || type.starts_with("DynamicQuantize") ||
         type.starts_with("QLinear") || type == "QGemm" || type == "QAttention";
}

std::map<std::string, double> rounding_noise(const Arguments& args, const ModelInfo& model,
                                             const Inputs& inputs,
                                             const std::vector<std::string>& extra,
                                             const Results& plain) {
  // Enough for a value of one element, which a run may move little by chance.
  constexpr int kRuns = 8;
  std::map<std::string, double> noise;
  if (std::ranges::none_of(model.nodes, quantizes)) return noise;
  std::mt19937 random(args.seed);
  for (int run = 0; run < kRuns; ++run) {
    Session session = nudged_session(args, plain_options(args, extra), random);
    const Results moved = results_of(session, nudged(inputs, random), extra);
    for (const auto& [name, value] : plain) {
      const double difference = difference_in(name, moved, plain);
      if (std::isfinite(difference)) noise[name] = std::max(noise[name], difference);
    }
  }
  return noise;
}

}  // namespace sanderling::cli
