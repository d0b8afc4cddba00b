#include "reference.h"

#include "base/fail.h"
#include "npy.h"
#include "ort.h"
#include "parse.h"

namespace sanderling::cli {
namespace {

constexpr ErrorCode kBadArgument = ErrorCode::InvalidArgument;

class Reader {
 public:
  explicit Reader(const ModelInfo& model) : outputs_(model.outputs) {}

  void read(const std::string& argument) {
    // A name and a path may both hold '=', so the model's names decide where to split.
    for (const ValueInfo& output : outputs_) {
      if (argument.starts_with(output.name + "="))
        return add(output, read_tensor(argument.substr(output.name.size() + 1), output.dtype));
    }
    std::error_code unreadable;
    if (argument.find('=') != argument.npos && !std::filesystem::exists(argument, unreadable)) {
      refuse(parse_setting(argument).first);
    }
    if (std::filesystem::is_directory(argument, unreadable)) return read_folder(argument);
    if (argument.ends_with(".npz")) return read_arrays(read_archive(argument), argument);
    const ValueInfo& output = first_missing(argument);
    add(output, read_tensor(argument, output.dtype));
  }

  void read_arrays(const Archive& archive, const std::string& source) {
    std::map<std::string, std::string_view> left(archive.begin(), archive.end());
    const auto take = [&](const ValueInfo& output, const std::string& name) {
      const auto member = left.extract(name);
      try {
        if (member) add(output, parse_npy(member.mapped(), output.dtype));
      } catch (const Error& error) {
        fail(kBadArgument, "cannot read '{}' in {}: {}", name, source, error.what());
      }
      return !member.empty();
    };
    for (const ValueInfo& output : outputs_) take_items(output, take);
    // numpy.savez calls the arrays that it is given by position arr_0, arr_1 and so on.
    for (size_t i = 0; left.contains(text("arr_{}", i)); ++i)
      take(first_missing(source), text("arr_{}", i));
    if (!left.empty()) refuse(left.begin()->first);
  }

  Results finish(const std::string& source) {
    if (results_.empty()) fail(kBadArgument, "{} has none of the model's outputs", source);
    return std::move(results_);
  }

 private:
  /// Asks for a tensor by its name, and for a sequence's items until one is missing.
  static bool take_items(const ValueInfo& output, const auto& take) {
    if (!has_items(output)) return take(output, output.name);
    size_t count = 0;
    while (take(output, text("{}.{}", output.name, count))) ++count;
    return count > 0;
  }

  /// As `run` writes one, or as ONNX's test data has it.
  void read_folder(const std::filesystem::path& folder) {
    const auto take = [&](const ValueInfo& output, const std::string& name) {
      const std::filesystem::path file = file_in(folder, name);
      if (!file.empty()) add(output, read_tensor(file, output.dtype));
      return !file.empty();
    };
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!take_items(outputs_[i], take)) take(outputs_[i], text("output_{}", i));
    }
  }

  void add(const ValueInfo& output, Tensor tensor) {
    std::vector<NamedTensor>& items = results_[output.name];
    if (!items.empty() && !has_items(output)) {
      fail(kBadArgument, "output '{}' is given twice", output.name);
    }
    items.push_back({output.name, std::move(tensor)});
  }

  const ValueInfo& first_missing(const std::string& file) const {
    for (const ValueInfo& output : outputs_) {
      if (!results_.contains(output.name)) return output;
    }
    fail(kBadArgument, "the model has no output left for {}", file);
  }

  [[noreturn]] void refuse(const std::string& name) const {
    std::vector<std::string> names;
    for (const ValueInfo& output : outputs_) names.push_back(output.name);
    fail(kBadArgument, "the model has no output '{}'; it has: {}", name, joined(names));
  }

  const std::vector<ValueInfo>& outputs_;
  Results results_;
};

}  // namespace

Reference load_reference(const Arguments& args, const ModelInfo& model, const Inputs& inputs) {
  Reader reader(model);
  std::string name = joined(args.references);
  if (name == "ort") {
    const OrtRun run = run_in_ort(args.model, inputs);
    name = "ONNX Runtime " + run.version;
    reader.read_arrays(run.outputs, name);
  } else {
    for (const std::string& argument : args.references) reader.read(argument);
  }
  return {name, reader.finish(name)};
}

}  // namespace sanderling::cli
