// Each command makes a report, which is printed as JSON or shown to a person. What is shown comes
// from the report alone, so the JSON never lacks any of it. A report with an "error" holds what
// could be found out in spite of that, and the command fails.
#pragma once

#include <nlohmann/json.hpp>

#include "arguments.h"
#include "inputs.h"
#include "sanderling/sanderling.h"
#include "tensor_files.h"

namespace sanderling::cli {

using Json = nlohmann::ordered_json;

Json list_devices(const Arguments& args);
Json run(const Arguments& args);
Json inspect(const Arguments& args);
Json bench(const Arguments& args);
Json profile(const Arguments& args);
Json check(const Arguments& args);

void show_devices(const Json& report, const Arguments& args);
void show_run(const Json& report, const Arguments& args);
void show_inspect(const Json& report, const Arguments& args);
void show_bench(const Json& report, const Arguments& args);
void show_profile(const Json& report, const Arguments& args);
void show_check(const Json& report, const Arguments& args);

// What the commands share.

SessionOptions session_options(const Arguments& args);
/// If the run fails, the error also says what was made up.
std::vector<AnyValue> run_on(Session& session, const Inputs& inputs,
                             const RunOptions& options = {});

Json describe(const Error& error);
Json describe(const DeviceInfo& device);
Json describe(const NamedTensor& named);
/// The start of every report on a model: its path, the device and the inputs.
Json begin_report(const Arguments& args, const Session& session, const Inputs& inputs);

void show_title(const Json& report);
void show_inputs(const Json& report);
/// Such as "float32[batch, 384]".
std::string type_text(const Json& value);
std::string json_text(const Json& json);

inline std::string string_of(const Json& json) { return json.get<std::string>(); }
inline double number_of(const Json& json) { return json.get<double>(); }

}  // namespace sanderling::cli
