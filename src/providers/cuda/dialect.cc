#include "providers/cuda/dialect.h"

#include <algorithm>

#include "codegen/cuda.h"
#include "gpu/dialect.h"

namespace sanderling::cuda {
namespace {

using namespace gpu;
using codegen::comma_list;
using codegen::cuda_element;
using codegen::Indexing;
using codegen::kCuda;

std::string_view read_file(std::string_view name) {
  static const std::map<std::string_view, std::string_view> files = {
#include "dialect.inc"
  };
  return files.at(name);
}

std::string type_of(DType type, int width) {
  return width == Code::kScalar ? kCuda.type(type) : text("Lanes<{}, {}>", kCuda.type(type), width);
}

std::string lanes(DType, int, const std::string& list) { return "{{" + list + "}}"; }

std::string bind(std::vector<Binding>& bindings, const Binding& wanted) {
  const size_t index =
      std::ranges::find(bindings, wanted.resource, &Binding::resource) - bindings.begin();
  if (index == bindings.size()) bindings.push_back(wanted);
  return text("buffers[{}]", index);
}

/// The arguments that find an element: its buffer and its index.
std::string place_of(Code& code, const Accessor& accessor, Use use) {
  const std::string buffer = code.bind(accessor.view.resource, "", use);
  return text("{}, {}", buffer,
              code.plus_offset(accessor.at.element(code.word_of()), accessor.view.layout.offset));
}

std::string is_inside(Code& code, const Indexing& at, size_t lane) {
  if (lane == 0 || known_multiple(at.last_length(), 4)) return "true";
  return text("{} < {}", at.last(lane), code.word(at.last_length()));
}

void read(Code& code, const Accessor& accessor) {
  const Indexing& at = accessor.at;
  const DType type = accessor.view.dtype;
  const int width = accessor.width;
  const std::string place = place_of(code, accessor, Use::Read), element = cuda_element(type);
  const std::string one = width == Code::kScalar ? accessor.name : accessor.name + "_element";
  code.declare_reader(one, at, kCuda.type(type), text("  return load<{}>({});\n", element, place));
  if (width == Code::kScalar) return;

  // A whole quad is one instruction. One that passes the end goes lane by lane.
  std::string body;
  if (width == 4 && at.has_aligned_quads()) {
    body = text("  if ({}) return load_quad<{}>({});\n", is_inside(code, at, 3), element, place);
  }
  const auto lane = [&](size_t i) {
    const std::string arguments = at.arguments(at.has_uniform_quads() ? 0 : i);
    return text("{} ? {}({}) : 0", is_inside(code, at, i), one, arguments);
  };
  body += text("  return {};\n", lanes(type, width, comma_list(width, lane)));
  code.declare_reader(accessor.name, at, type_of(type, width), body);
}

void write(Code& code, const Accessor& accessor) {
  const auto& [name, view, at, width] = accessor;
  const std::string place = place_of(code, accessor, Use::Write),
                    element = cuda_element(view.dtype);
  const std::string one = width == Code::kScalar ? name : name + "_element";
  code.declare_writer(one, at, kCuda.type(view.dtype),
                      text("  store<{}>({}, value);\n", element, place));
  if (width == Code::kScalar) return;

  std::string body;
  if (width == 4 && at.has_aligned_quads()) {
    body = text("  if ({}) return store_quad<{}>({}, value);\n", is_inside(code, at, 3), element,
                place);
  }
  for (int lane = 0; lane < width; ++lane) {
    body += text("  if ({}) {}({}, value[{}]);\n", is_inside(code, at, lane), one,
                 at.arguments(lane), lane);
  }
  code.declare_writer(name, at, type_of(view.dtype, width), body);
}

std::string complete(Code& code, std::string_view file, Dim /*groups*/) {
  code.include(file);
  code.set("members", code.take_declarations());
  code.set("buffers", std::ssize(code.bindings()));
  code.set("uniforms", std::ssize(code.uniforms()));
  code.include("entry");
  return code.take_declarations();
}

}  // namespace

constinit const gpu::Dialect kDialect = {.language = kCuda,
                                         .read_file = read_file,
                                         .procedure = "void {}({}) {{\n{}}}\n",
                                         .writer = "void {}({}, {} value) {{\n{}}}\n",
                                         .type = type_of,
                                         .lanes = lanes,
                                         .read = read,
                                         .write = write,
                                         .bind = bind,
                                         .complete = complete};

std::string prelude(int architecture) {
  return codegen::expand("#include intrinsics\n#include elements\n#include opcodes\n#include warps",
                         {{"overlaps", overlaps_kernels(architecture) ? "1" : "0"}}, read_file);
}

}  // namespace sanderling::cuda
