#include <CLI/CLI.hpp>

#include "base/fail.h"
#include "report.h"
#include "system.h"
#include "terminal.h"

namespace sanderling::cli {
namespace {

enum ExitCode { kSuccess = 0, kFailure = 1, kBadUsage = 2, kDeparts = 3 };

struct Command {
  const char* name;
  const char* summary;
  void (*add_options)(CLI::App&, Arguments&);
  Json (*report)(const Arguments&);
  void (*show)(const Json&, const Arguments&);
};

/// An option that takes one value each time it is given, so that it never swallows the model.
CLI::Option* add_list(CLI::App& app, const char* names, std::vector<std::string>& values,
                      const char* form, const char* help) {
  return app.add_option(names, values, help)->type_name(form)->allow_extra_args(false);
}

void add_model_options(CLI::App& app, Arguments& args) {
  app.add_option("model", args.model, "An ONNX file")->required()->type_name("FILE");

  app.option_defaults()->group("Session");
  add_list(app, "-p,--provider", args.providers, "NAME[:KEY=VALUE]",
           "Providers in order of preference, such as webgpu:limits=default,cpu")
      ->delimiter(',');
  app.add_option("-t,--threads", args.threads, "CPU threads (default: one for each core)")
      ->check(CLI::Range(0, 4096).description(""));
  app.add_flag("--no-fallback", args.no_fallback, "Fail rather than help a GPU with the CPU");
  app.add_flag("--no-fusion", args.no_fusion, "Run every operator by itself");
  add_list(app, "--config", args.config, "KEY=VALUE", "A session config entry");
  app.add_flag("-v,--verbose", args.verbose, "Log what the session does");

  app.option_defaults()->group("Inputs (made up unless files are given)");
  add_list(app, "-i,--input", args.inputs, "[NAME=]FILE", "A .npy, .npz or .pb file");
  app.add_flag("--random", args.random, "Make up the inputs that the files lack");
  add_list(app, "-d,--dim", args.dimensions, "NAME=SIZE", "The size of a named dimension")
      ->delimiter(',');
  add_list(app, "--shape", args.shapes, "INPUT=AxBxC", "The shape of a random input");
  add_list(app, "--fill", args.fills, "INPUT=NUMBER", "One value for every element of an input");
  app.add_option("--seed", args.seed, "The seed of random inputs (default: 0)");
  app.option_defaults()->group("Options");
}

void add_count(CLI::App& app, const char* names, auto& count, int least, const char* help) {
  app.add_option(names, count, help)->check(CLI::Range(least, 100'000'000).description(""));
}

void add_devices_options(CLI::App& app, Arguments& args) {
  app.add_flag("--check", args.check_devices, "Test what each WebGPU adapter computes");
}

void add_run_options(CLI::App& app, Arguments& args) {
  add_model_options(app, args);
  add_list(app, "-f,--fetch", args.fetches, "NAME", "An output to compute (default: all)");
  app.add_option("-o,--output", args.output, "A .npz file, a folder, or a .npy or .pb file")
      ->type_name("PATH");
  app.add_option("--format", args.format, "The format of files in a folder (default: npy)")
      ->check(CLI::IsMember({"npy", "pb"}));
}

void add_bench_options(CLI::App& app, Arguments& args) {
  add_model_options(app, args);
  add_count(app, "-n,--runs", args.runs, 1, "Timed runs (default: as many as fit in 2 seconds)");
  add_count(app, "--warmup", args.warmup, 0, "Untimed runs after the first (default: 3)");
  app.add_flag("--on-device", args.on_device, "Keep inputs and outputs on the device");
}

void add_profile_options(CLI::App& app, Arguments& args) {
  add_model_options(app, args);
  add_count(app, "-n,--runs", args.runs, 1, "Runs, of which the median is shown (default: 5)");
  add_count(app, "--top", args.top, 0, "Rows in the table, 0 for all (default: 25)");
  app.add_option("--trace", args.trace, "Write a Chrome trace")->type_name("FILE");
}

void add_check_options(CLI::App& app, Arguments& args) {
  add_model_options(app, args);
  add_list(app, "-r,--reference", args.references, "ort|[NAME=]PATH",
           "Compare with ONNX Runtime, or with outputs in a .npy, .npz or .pb file or a folder "
           "(default: our own CPU in float32)");
  app.add_option("--tolerance", args.tolerance,
                 "The relative L2 difference allowed (default: 1e-4; 1e-2 in models with 16-bit "
                 "floats; 3e-2 with 8-bit values, or what rounding them is measured to explain)")
      ->check(CLI::NonNegativeNumber.description(""));
  app.add_flag("--every-node", args.every_node, "Compare all nodes even if the outputs agree");
}

constexpr Command kCommands[] = {
    {"devices", "List the CPU and the GPUs", add_devices_options, list_devices, show_devices},
    {"run", "Run a model on files or on random inputs", add_run_options, run, show_run},
    {"inspect", "Show a model's signature, fused kernels, placement and memory", add_model_options,
     inspect, show_inspect},
    {"bench", "Time a model", add_bench_options, bench, show_bench},
    {"profile", "Time each kernel", add_profile_options, profile, show_profile},
    {"check", "Compare a provider with the CPU in float32, ONNX Runtime or saved outputs",
     add_check_options, check, show_check},
};

Json report_of(const Command& command, const Arguments& args) {
  const auto failure = [](const Error& error) -> Json { return {{"error", describe(error)}}; };
  try {
    const Json report = command.report(args);
    if (!args.json) command.show(report, args);
    return report;
  } catch (const Error& error) {
    return failure(error);
  } catch (const std::bad_alloc&) {
    return failure({ErrorCode::OutOfMemory, "out of memory"});
  } catch (const std::exception& error) {
    return failure({ErrorCode::Internal, error.what()});
  }
}

int execute(const Command& command, const Arguments& args) {
  const Json report = report_of(command, args);
  if (args.json) print(json_text(report));
  const bool printed = std::fflush(stdout) == 0 && !std::ferror(stdout);
  if (report.contains("error")) {
    log_line("error", report["error"]["message"]);
    return report["error"]["code"] == name_of(ErrorCode::InvalidArgument) ? kBadUsage : kFailure;
  }
  if (!printed) {
    log_line("error", "cannot write the report to standard output");
    return kFailure;
  }
  return report.value("agrees", true) ? kSuccess : kDeparts;
}

int parse_and_execute(int argc, char** argv) {
  prepare_terminal();
  CLI::App app("Runs, inspects and times ONNX models on any GPU or CPU.", "sanderling");
  app.allow_windows_style_options(false);  // a path may start with a slash
  app.set_version_flag("--version", text("sanderling {}", version()));
  app.require_subcommand(0, 1);
  Arguments args;
  for (const Command& command : kCommands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    command.add_options(parser, args);
    parser.add_flag("--json", args.json, "Print the report as JSON");
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kSuccess : kBadUsage;
  }
  for (const Command& command : kCommands) {
    if (app.got_subcommand(command.name)) return execute(command, args);
  }
  std::fputs(app.help().c_str(), stderr);
  return kBadUsage;
}

}  // namespace
}  // namespace sanderling::cli

int main(int argc, char** argv) { return sanderling::cli::parse_and_execute(argc, argv); }
