#include "inputs.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <random>

#include "base/fail.h"
#include "base/scalar.h"
#include "npy.h"
#include "numbers.h"
#include "parse.h"
#include "tensor_files.h"

namespace sanderling::cli {
namespace {

constexpr ErrorCode kBadArgument = ErrorCode::InvalidArgument;

bool mentions(std::string name, const char* word) {
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<uint8_t>(letter)));
  return name.find(word) != name.npos;
}

/// One item, a short sequence with nothing cached before it, or a common image size.
int64_t default_size(const std::vector<Axis>& shape, size_t axis) {
  const std::string& name = shape[axis].name;
  if (mentions(name, "past") && !mentions(name, "+")) return 0;
  if (axis == 0 || mentions(name, "batch")) return 1;
  if (mentions(name, "channel")) return 3;
  return shape.size() == 4 && !mentions(name, "seq") ? 224 : 16;
}

enum class Pattern { Ones, Zeros, Positions, Random };

Pattern pattern_for(const ValueInfo& input) {
  if (mentions(input.name, "mask")) return Pattern::Ones;
  if (is_float(input.dtype)) return Pattern::Random;
  if (mentions(input.name, "position")) return Pattern::Positions;
  if (mentions(input.name, "len")) return Pattern::Ones;
  for (const char* word : {"type", "segment", "cache"}) {
    if (mentions(input.name, word)) return Pattern::Zeros;
  }
  return Pattern::Random;
}

/// From the first number up to the second. Wide integers are likely to be indices, so they are
/// small.
std::pair<double, double> range_for(const ValueInfo& input) {
  if (is_float(input.dtype)) return {-1, 1};
  if (is_integer(input.dtype) && bits_of(input.dtype) <= 8) {
    return {lowest_of(input.dtype), highest_of(input.dtype) + 1};
  }
  const bool tokens = mentions(input.name, "ids") || mentions(input.name, "token");
  return {0, tokens && is_integer(input.dtype) ? 32 : 2};
}

class Gatherer {
 public:
  Gatherer(const ModelInfo& model, const Arguments& args)
      : model_(model), args_(args), declared_(model.inputs), generator_(args.seed) {
    declared_.insert(declared_.end(), model.overridable_inputs.begin(),
                     model.overridable_inputs.end());
  }

  Inputs gather() {
    for (const std::string& setting : args_.dimensions) set_dimension(setting);
    for (const std::string& setting : args_.shapes) {
      const auto [name, sizes] = parse_setting(setting);
      learn_dimensions(named(name), shapes_[name] = parse_sizes(sizes, "x,"));
    }
    for (const std::string& argument : args_.inputs) read(argument);
    for (const std::string& setting : args_.fills) {
      const auto [name, number] = parse_setting(setting);
      fill(named(name), parse_number<double>(number, "a number"));
    }
    for (const ValueInfo& input : model_.inputs) {
      if (inputs_.values.contains(input.name)) continue;
      if (args_.inputs.empty() || args_.random) {
        make_up(input);
        inputs_.made_up.insert(input.name);
      } else if (!input.optional) {
        fail(kBadArgument, "no file gives input '{}'; add one, or --random", input.name);
      }
    }
    for (const auto& [name, shape] : shapes_) check_shape(name, shape);
    inputs_.advice = advice();
    return std::move(inputs_);
  }

 private:
  /// A --shape that a file overrules, or that nothing used, would mislead.
  void check_shape(const std::string& name, const std::vector<int64_t>& shape) const {
    const auto value = inputs_.values.find(name);
    if (value == inputs_.values.end()) {
      fail(kBadArgument,
           "--shape has no effect on '{0}', which is not made up; add --fill {0}=NUMBER", name);
    }
    const auto* tensor = std::get_if<Tensor>(&value->second);
    if (tensor && tensor->shape() != shape) {
      fail(kBadArgument, "--shape gives '{}' another shape than {} does", name,
           inputs_.sources.at(name));
    }
  }

  std::string advice() const {
    std::vector<std::string> lines;
    if (const size_t count = inputs_.made_up.size()) {
      const std::string& first = *inputs_.made_up.begin();
      lines.push_back(count == 1
                          ? text("Input '{0}' was made up; give yours with -i {0}=FILE", first)
                          : text("{} inputs were made up; give yours with -i NAME=FILE", count));
    }
    if (!guessed_.empty()) {
      lines.push_back(text("Open sizes were guessed; choose them with {}", guessed_));
    }
    return joined(lines, "\n");
  }

  /// Keeps the first guess, as the options that would make it.
  void note_guess(const ValueInfo& input, const std::vector<int64_t>& shape, size_t axis) {
    if (!guessed_.empty()) return;
    std::vector<std::string> sizes;
    for (const int64_t size : shape) sizes.push_back(text("{}", size));
    guessed_ = text("--shape {}={}", input.name, joined(sizes, "x"));
    const std::string& name = (*input.shape)[axis].name;
    if (!name.empty()) guessed_ += text(" or -d {}={}", name, shape[axis]);
  }

  const ValueInfo& named(const std::string& name) const {
    std::vector<std::string> names;
    for (const ValueInfo& input : declared_) {
      if (input.name == name) return input;
      names.push_back(input.name);
    }
    fail(kBadArgument, "the model has no input '{}'; it has: {}", name, joined(names));
  }

  const ValueInfo& first_missing(const std::string& file) const {
    for (const ValueInfo& input : model_.inputs) {
      if (!inputs_.values.contains(input.name)) return input;
    }
    fail(kBadArgument, "the model has no input left for {}", file);
  }

  void set_dimension(const std::string& setting) {
    const auto [name, size] = parse_setting(setting);
    std::vector<std::string> names;
    for (const ValueInfo& input : declared_) {
      for (const Axis& axis : input.shape.value_or(std::vector<Axis>())) {
        if (!axis.name.empty() && !std::ranges::count(names, axis.name)) names.push_back(axis.name);
      }
    }
    if (!std::ranges::count(names, name)) {
      fail(kBadArgument, "the model has no dimension '{}'; it has: {}", name,
           names.empty() ? "none with a name" : joined(names));
    }
    sizes_[name] = parse_size(size);
  }

  void learn_dimensions(const ValueInfo& input, const std::vector<int64_t>& shape) {
    if (!input.shape || input.shape->size() != shape.size()) return;
    for (size_t i = 0; i < shape.size(); ++i) sizes_.emplace((*input.shape)[i].name, shape[i]);
  }

  /// Files given for a sequence or a map become its items, in order.
  void add(const ValueInfo& input, Tensor tensor, const std::string& source) {
    learn_dimensions(input, tensor.shape());
    inputs_.sources[input.name] = source;
    if (has_items(input)) {
      AnyValue& items = inputs_.values.emplace(input.name, std::vector<Tensor>()).first->second;
      std::get<std::vector<Tensor>>(items).push_back(std::move(tensor));
    } else if (!inputs_.values.emplace(input.name, std::move(tensor)).second) {
      fail(kBadArgument, "input '{}' is given twice", input.name);
    }
  }

  void read(const std::string& argument) {
    // A name and a path may both hold '=', so the model's names decide where to split.
    for (const ValueInfo& input : declared_) {
      if (!argument.starts_with(input.name + "=")) continue;
      const std::string file = argument.substr(input.name.size() + 1);
      return add(input, read_tensor(file, input.dtype), file);
    }
    std::error_code unreadable;
    if (argument.find('=') != argument.npos && !std::filesystem::exists(argument, unreadable)) {
      named(parse_setting(argument).first);
    }
    if (argument.ends_with(".npz")) return read_arrays(argument);
    const ValueInfo& input = first_missing(argument);
    add(input, read_tensor(argument, input.dtype), argument);
  }

  void read_arrays(const std::string& file) {
    for (const auto& [name, contents] : read_archive(file)) {
      // numpy.savez calls the arrays that it is given by position arr_0, arr_1 and so on.
      const bool by_position =
          name.starts_with("arr_") && !std::ranges::count(declared_, name, &ValueInfo::name);
      const ValueInfo& input = by_position ? first_missing(file) : named(name);
      try {
        add(input, parse_npy(contents, input.dtype), file);
      } catch (const Error& error) {
        fail(kBadArgument, "cannot read '{}' in {}: {}", name, file, error.what());
      }
    }
  }

  std::vector<int64_t> shape_for(const ValueInfo& input) {
    if (const auto given = shapes_.find(input.name); given != shapes_.end()) return given->second;
    if (!input.shape) {
      fail(kBadArgument, "input '{0}' declares no shape; add --shape {0}=AxBxC", input.name);
    }
    std::vector<int64_t> shape;
    std::optional<size_t> guessed_axis;
    for (const Axis& axis : *input.shape) {
      const bool known = !axis.name.empty() && sizes_.contains(axis.name);
      if (!known && !axis.size) guessed_axis = shape.size();
      const int64_t free = known ? sizes_[axis.name] : default_size(*input.shape, shape.size());
      shape.push_back(axis.size.value_or(free));
    }
    if (guessed_axis) note_guess(input, shape, *guessed_axis);
    return shape;
  }

  void fill(const ValueInfo& input, double number) {
    if (input.dtype == DType::String) fail(kBadArgument, "input '{}' takes strings", input.name);
    Tensor tensor(input.dtype, shape_for(input));
    for (int64_t i = 0, size = tensor.size(); i < size; ++i) set_number(tensor, i, number);
    add(input, std::move(tensor), text("all {}", number));
  }

  /// In [0, 1), and the same with every standard library, unlike their distributions.
  double uniform() { return static_cast<double>(generator_() >> 11) * 0x1p-53; }

  /// One entry, since only the model's nodes know which keys matter.
  void make_up_map(const ValueInfo& input) {
    add(input, Tensor(input.key_dtype, {1}), "");
    add(input, Tensor(input.dtype, std::vector<int64_t>(input.sequence ? 2 : 1, 1)),
        "a blank entry");
  }

  void make_up(const ValueInfo& input) {
    if (input.is_map()) return make_up_map(input);
    if (input.dtype == DType::String) return make_up_words(input);
    const Pattern pattern = pattern_for(input);
    if (pattern == Pattern::Ones) return fill(input, 1);
    if (pattern == Pattern::Zeros) return fill(input, 0);
    Tensor tensor(input.dtype, shape_for(input));
    const int64_t row = tensor.shape().empty() ? 1 : tensor.shape().back();
    const auto [low, high] = range_for(input);
    for (int64_t i = 0, size = tensor.size(); i < size; ++i) {
      const double number = pattern == Pattern::Positions ? static_cast<double>(i % row)
                                                          : low + (high - low) * uniform();
      set_number(tensor, i, is_float(input.dtype) ? number : std::floor(number));
    }
    add(input, std::move(tensor),
        pattern == Pattern::Positions ? "0, 1, 2, …" : text("random in [{}, {})", low, high));
  }

  void make_up_words(const ValueInfo& input) {
    const std::vector<int64_t> shape = shape_for(input);
    std::vector<std::string> words(Tensor(DType::Bool, shape).size(), "????");
    for (std::string& word : words) {
      for (char& letter : word) letter = static_cast<char>('a' + generator_() % 26);
    }
    add(input, Tensor(std::move(words), shape), "random words");
  }

  const ModelInfo& model_;
  const Arguments& args_;
  std::vector<ValueInfo> declared_;
  std::mt19937_64 generator_;
  std::map<std::string, int64_t> sizes_;
  std::map<std::string, std::vector<int64_t>> shapes_;
  std::string guessed_;
  Inputs inputs_;
};

}  // namespace

Inputs gather_inputs(const ModelInfo& model, const Arguments& args) {
  return Gatherer(model, args).gather();
}

}  // namespace sanderling::cli
