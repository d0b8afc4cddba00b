#include "providers/cuda/code.h"

#include <algorithm>
#include <atomic>
#include <utility>

namespace sanderling::cuda {
namespace {

using codegen::comma_list;
using codegen::cuda_element;
using codegen::Indexing;
using codegen::kCuda;

std::string_view kernel_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files = {
#include "code.inc"
  };
  return files.at(name);
}

std::string type_of(DType type, int width) {
  return width == Code::kScalar ? kCuda.type(type) : text("Lanes<{}, {}>", kCuda.type(type), width);
}

std::string reader(const std::string& name, const Indexing& at, const std::string& type,
                   const std::string& body) {
  return text("{} {}({}) {{\n{}}}\n", type, name, at.parameters(kCuda), body);
}

std::string writer(const std::string& name, const Indexing& at, const std::string& type,
                   const std::string& body) {
  return text("void {}({}, {} value) {{\n{}}}\n", name, at.parameters(kCuda), type, body);
}

}  // namespace

std::string prelude(int architecture) {
  return codegen::expand("#include intrinsics\n#include elements\n#include opcodes\n#include warps",
                         {{"overlaps", overlaps_kernels(architecture) ? "1" : "0"}}, kernel_file);
}

Code::Code(Kernel& kernel) : Generator(kCuda, kernel_file), kernel_(kernel) {
  set("starts_early", false);
}

std::string Code::bind(const Resource& resource) {
  const size_t index =
      std::ranges::find(arguments_, resource, &Command::Argument::resource) - arguments_.begin();
  if (index == arguments_.size()) arguments_.push_back({resource});
  return text("buffers[{}]", index);
}

std::string Code::index_of(const View& view, const Indexing& at) {
  return plus_offset(at.element(word_of()), view.layout.offset,
                     kernel_.node.as<op::Map>() != nullptr);
}

std::string Code::is_inside(const Indexing& at, size_t lane) {
  if (lane == 0 || known_multiple(at.last_length(), 4)) return "true";
  return text("{} < {}", at.last(lane), word(at.last_length()));
}

void Code::read(const std::string& name, const View& view, const Coordinates& coordinates,
                int width) {
  const Indexing at(view.layout, coordinates);
  const std::string place = text("{}, {}", bind(view.resource), index_of(view, at));
  const std::string element = cuda_element(view.dtype), type = kCuda.type(view.dtype);
  const std::string one = width == kScalar ? name : name + "_element";
  set(name + "_type", type);
  declare(reader(one, at, type, text("  return load<{}>({});\n", element, place)));
  if (width == kScalar) return;

  std::string body;
  if (width == 4 && at.has_aligned_quads()) {
    body = text("  if ({}) return load_quad<{}>({});\n", is_inside(at, 3), element, place);
  }
  const auto lane = [&](size_t i) {
    const std::string arguments = at.arguments(at.has_uniform_quads() ? 0 : i);
    return text("{} ? {}({}) : 0", is_inside(at, i), one, arguments);
  };
  body += text("  return {{{{{}}}}};\n", comma_list(width, lane));
  declare(reader(name, at, type_of(view.dtype, width), body));
}

void Code::write(const std::string& name, const View& view, const Coordinates& coordinates,
                 int width) {
  const Indexing at(view.layout, coordinates);
  const std::string place = text("{}, {}", bind(view.resource), index_of(view, at));
  const std::string element = cuda_element(view.dtype);
  const std::string one = width == kScalar ? name : name + "_element";
  declare(
      writer(one, at, kCuda.type(view.dtype), text("  store<{}>({}, value);\n", element, place)));
  if (width == kScalar) return;

  std::string body;
  if (width == 4 && at.has_aligned_quads()) {
    body = text("  if ({}) return store_quad<{}>({}, value);\n", is_inside(at, 3), element, place);
  }
  for (int lane = 0; lane < width; ++lane) {
    body +=
        text("  if ({}) {}({}, value[{}]);\n", is_inside(at, lane), one, at.arguments(lane), lane);
  }
  declare(writer(name, at, type_of(view.dtype, width), body));
}

void Code::write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                        int width) {
  const Node& node = *step.node;
  const View result = Kernel::view_of(step.results[0]);
  const op::Map* map = node.as<op::Map>();
  const Program& program = map ? map->program : node.epilogue;
  if (program.empty()) return write(name, result, coordinates, width);

  const Indexing at(result.layout, coordinates);
  std::vector<DType> types;
  std::vector<std::string> inputs;
  std::string body;
  if (!map) {
    types.push_back(codegen::first_input_type(program));
    inputs.emplace_back("value");
  }
  for (size_t i = map ? 0 : node.own_operands; i < node.operands.size(); ++i) {
    read(text("{}_operand{}", name, i), Kernel::view_of(step.operands[i]), coordinates, width);
    body += text("  const auto in{1} = {0}_operand{1}({2});\n", name, i, at.arguments());
    types.push_back(step.operands[i].dtype);
    inputs.push_back(text("in{}", i));
  }
  define(name + "_program", program, types);
  write(name + "_store", result, coordinates, width);

  const auto lane = [&](size_t i) {
    const auto input = [&](size_t n) {
      return width == kScalar ? inputs[n] : text("{}[{}]", inputs[n], i);
    };
    return text("{}_program({})", name, comma_list(inputs.size(), input));
  };
  const std::string value =
      width == kScalar ? lane(0) : text("{{{{{}}}}}", comma_list(width, lane));
  body += text("  {}_store({}, {});\n", name, at.arguments(), value);
  declare(map ? reader(name, at, "void", body) : writer(name, at, type_of(types[0], width), body));
}

void Code::define_combination(op::Combine combine, DType type) {
  const auto [opcode, nothing] = codegen::Combination(combine, type);
  const Program both = {
      {Opcode::Input, type, {}, 0}, {Opcode::Input, type, {}, 1}, {opcode, type, {0, 1}}};
  define("combine", both, std::array{type, type});
  define("nothing", {{Opcode::Immediate, type, {}, nothing}}, {});
}

void Code::read_indices(const View& indices, Dim length) {
  static std::atomic<uint32_t> last_fault = 0;
  while (kernel_.fault == 0) kernel_.fault = ++last_fault;
  read("indices", indices, {axes_between(0, indices.rank())});
  set_size("index_limit", length);
  set("fault", uniform(kernel_.fault));
  set("faults", bind({Resource::Faults}));
  include("checked_index");
}

void Code::dispatch(std::string_view file, Dim groups, int threads) {
  set("threads", threads);
  include(file);
  set("members", std::exchange(declarations_, {}));
  set("buffers", std::ssize(arguments_));
  set("uniforms", std::ssize(uniforms_));
  include("entry");
  kernel_.commands.push_back({arguments_, declarations_, uniforms_, groups, threads});
}

}  // namespace sanderling::cuda
