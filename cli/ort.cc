#include "ort.h"

#include <cstdlib>

#include "base/fail.h"
#include "system.h"

namespace sanderling::cli {
namespace {

using std::filesystem::path;

/// Reads inputs.npz in the folder, and writes outputs.npz. Its note is the version, or an error.
constexpr const char* kScript = R"(
import sys
sys.path = [entry for entry in sys.path if entry]  # not the folder that the model may be in
import os
from pathlib import Path
from urllib.parse import quote, unquote

def run(model, folder):
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import numpy, onnxruntime
    if onnxruntime.InferenceSession.__module__.startswith("sanderling"):
        raise ImportError("its onnxruntime is Sanderling under that name")
    onnxruntime.set_default_logger_severity(4)
    options = onnxruntime.SessionOptions()
    # Without this its 8-bit products saturate on many x86 processors.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    given = {unquote(name): array for name, array in numpy.load(folder / "inputs.npz").items()}
    for value in session.get_inputs():
        if value.type.startswith("map("):
            parts = [given.pop(f"{value.name}.{index}").tolist() for index in (0, 1)]
            given[value.name] = dict(zip(*parts))
        elif "seq(" in value.type:
            items = given[value.name] = []
            while f"{value.name}.{len(items)}" in given:
                items.append(given.pop(f"{value.name}.{len(items)}"))
    arrays = {}
    for output, value in zip(session.get_outputs(), session.run(None, given)):
        if output.type.startswith("seq(map(") and value:
            rows = [list(row.values()) for row in value]
            value = [numpy.array(list(value[0])), numpy.array(rows, "float32")]
        items = enumerate(value) if isinstance(value, list) else [(None, value)]
        for index, item in items:
            if isinstance(item, numpy.ndarray):
                name = output.name if index is None else f"{output.name}.{index}"
                # The first letter is escaped too, lest the name be one of savez's arguments.
                key = "%{:02X}".format(name.encode()[0]) + quote(name.encode()[1:], "")
                arrays[key] = item.astype(str) if item.dtype == object else item
    numpy.savez(folder / "outputs.npz", **arrays)
    return onnxruntime.__version__

folder = Path(sys.argv[2])
try:
    note, status = run(sys.argv[1], folder), 0
except Exception as error:
    note, status = str(error), 3 if isinstance(error, ImportError) else 1
(folder / "note").write_text(note, "utf-8", "replace")
sys.exit(status)
)";
constexpr int kNotInstalled = 3;

struct TemporaryFolder {
  TemporaryFolder() = default;
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(name, ignored);
  }

  const path name = make_private_folder();
};

[[noreturn]] void fail_to_find(const std::string& python, const std::string& cause) {
  fail(
      ErrorCode::ProviderUnavailable,
      "cannot start ONNX Runtime in {}: {}; `pip install onnxruntime`, or set SANDERLING_PYTHON to "
      "a Python that has it",
      python, cause);
}

int run_python(const std::vector<std::string>& words) try {
  return run_program(words);
} catch (const std::system_error& error) {
  fail_to_find(words[0], error.code().message());
}

}  // namespace

OrtRun run_in_ort(const std::string& model, const Inputs& inputs) {
  const TemporaryFolder temporary;
  const path& folder = temporary.name;
  std::vector<NamedTensor> tensors;
  for (const auto& [name, value] : inputs.values) {
    for (NamedTensor& named : tensors_in(name, value)) tensors.push_back(std::move(named));
  }
  write_tensors(folder / "inputs.npz", tensors, "npy");

  const char* chosen = std::getenv("SANDERLING_PYTHON");
  const std::string python = chosen ? chosen : "python3";
  const int status = run_python({python, "-c", kScript, model, folder.string()});
  if (!std::filesystem::exists(folder / "note")) {
    fail(ErrorCode::Unsupported, "{} ended before ONNX Runtime gave an answer", python);
  }
  const std::string note = read_file(folder / "note");
  if (status == kNotInstalled) fail_to_find(python, note);
  if (status != 0) fail(ErrorCode::Unsupported, "ONNX Runtime cannot run the model: {}", note);
  return {note, read_archive(folder / "outputs.npz")};
}

}  // namespace sanderling::cli
