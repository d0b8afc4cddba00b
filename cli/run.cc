#include "base/fail.h"
#include "base/scalar.h"
#include "numbers.h"
#include "parse.h"
#include "report.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

constexpr int64_t kPreviewed = 6;

Json describe_output(const NamedTensor& named) {
  const Tensor& tensor = named.tensor;
  const int64_t previewed = std::min(tensor.size(), kPreviewed);
  Json output = describe(named);
  output["size"] = tensor.size();
  if (tensor.dtype() == DType::String) {
    std::vector<std::string> strings = tensor.strings();
    strings.resize(previewed);
    output["first"] = strings;
    return output;
  }
  output["first"] = Json::array();
  const DType dtype = tensor.dtype();
  for (int64_t i = 0; i < previewed; ++i) {
    const Scalar whole = load_scalar(dtype, &tensor.bytes()[i * size_of(dtype)]);
    if (is_float(dtype)) {
      output["first"].push_back(number_at(tensor, i));
    } else {
      output["first"].push_back(is_signed(dtype) ? Json(whole)
                                                 : Json(static_cast<uint64_t>(whole)));
    }
  }
  const Summary summary = summarise(tensor);
  output.update({{"min", summary.min},
                 {"max", summary.max},
                 {"mean", summary.mean},
                 {"not_finite", summary.not_finite}});
  return output;
}

std::string element_text(const Json& element) {
  if (element.is_null()) return "";
  if (element.is_string()) return text("\"{}\"", shortened(element, 20));
  return element.is_number_float() ? text("{:.4g}", number_of(element)) : element.dump();
}

}  // namespace

Json run(const Arguments& args) {
  const Stopwatch loading;
  Session session(args.model, session_options(args));
  const double load_ms = loading.milliseconds();
  const Inputs inputs = gather_inputs(session.model(), args);

  const Stopwatch running;
  const std::vector<AnyValue> values = run_on(session, inputs, {.outputs = args.fetches});
  const double run_ms = running.milliseconds();

  std::vector<NamedTensor> outputs;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto& name = args.fetches.empty() ? session.model().outputs[i].name : args.fetches[i];
    for (NamedTensor& named : tensors_in(name, values[i])) outputs.push_back(std::move(named));
  }
  Json report = begin_report(args, session, inputs);
  report["outputs"] = Json::array();
  for (const NamedTensor& named : outputs) report["outputs"].push_back(describe_output(named));
  report["written"] = args.output.empty() ? std::vector<std::string>()
                                          : write_tensors(args.output, outputs, args.format);
  report["load_ms"] = load_ms;
  report["run_ms"] = run_ms;
  return report;
}

void show_run(const Json& report, const Arguments&) {
  show_title(report);
  show_inputs(report);
  print_heading("Outputs");
  Table table("llrrrll", {"", "", "min", "mean", "max", "first values"});
  for (const Json& output : report["outputs"]) {
    std::vector<std::string> first;
    for (const Json& element : output["first"]) first.push_back(element_text(element));
    if (output["size"] > first.size()) first.emplace_back("…");
    const int64_t not_finite = output.value("not_finite", int64_t{0});
    table.add({string_of(output["name"]),
               type_text(output),
               element_text(output.value("min", Json())),
               element_text(output.value("mean", Json())),
               element_text(output.value("max", Json())),
               joined(first, " "),
               {not_finite ? text("{} not finite", not_finite) : "", Style::Yellow}});
  }
  table.print();
  print();
  for (const Json& file : report["written"]) print("Wrote " + styled(file, Style::Bold));
  print(text("Loaded in {}, first run in {}", time_text(report["load_ms"]),
             time_text(report["run_ms"])));
}

}  // namespace sanderling::cli
