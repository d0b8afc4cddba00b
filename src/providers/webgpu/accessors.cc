// The part of Shader that generates functions to read and write tensors.
#include <algorithm>

#include "providers/webgpu/shader.h"

namespace sanderling::webgpu {
namespace {

using codegen::comma_list;
using codegen::Indexing;
using codegen::wgsl_type;

/// The type that holds a quad's bits.
const char* quad_storage(DType type) {
  switch (size_of(type)) {
    case 1: return "u32";
    case 2: return "vec2u";
    case 4: return "vec4u";
    default: return "array<vec2u, 4>";
  }
}

/// One lane of `bits`, which is of that type, in the low bits.
std::string lane_bits(DType type, size_t lane) {
  if (size_of(type) == 1) return text("bits >> {}u", 8 * lane);
  if (size_of(type) == 2) return text("bits[{}] >> {}u", lane / 2, 16 * (lane % 2));
  return text("bits[{}]", lane);
}

/// The bits of the quad `value`.
std::string quad_bits(DType type) {
  const auto lane = [&](size_t i) { return codegen::encode(type, text("value[{}]", i)); };
  if (size_of(type) == 1) {
    return text("{} | ({} << 8u) | ({} << 16u) | ({} << 24u)", lane(0), lane(1), lane(2), lane(3));
  }
  if (size_of(type) == 2) {
    return text("vec2u({} | ({} << 16u), {} | ({} << 16u))", lane(0), lane(1), lane(2), lane(3));
  }
  return text("{}({})", quad_storage(type), comma_list(4, lane));
}

/// For narrow elements: declares the `word` that holds element `index`, and its `shift` there.
std::string locate_in_word(DType type, const std::string& index) {
  return text(
      "  let index = {0};\n  let word = index / {1}u;\n  let shift = index % {1}u * {2}u;\n", index,
      4 / size_of(type), 8 * size_of(type));
}

std::string reader(const std::string& name, const Indexing& at, const std::string& type,
                   const std::string& statements, const std::string& value) {
  return text("fn {}({}) -> {} {{\n{}  return {};\n}}\n", name, at.parameters(codegen::kWgsl), type,
              statements, value);
}

std::string writer(const std::string& name, const Indexing& at, const std::string& type,
                   const std::string& statements) {
  return text("fn {}({}, value: {}) {{\n{}}}\n", name, at.parameters(codegen::kWgsl), type,
              statements);
}

}  // namespace

void Shader::index(const std::string& name, const View& view, const Coordinates& coordinates) {
  const Indexing at(view.layout, coordinates);
  declare(reader(name, at, "u32", "", plus_offset(at.element(word_of()), view.layout.offset)));
}

void Shader::read(const std::string& name, const View& view, const Coordinates& coordinates,
                  int width) {
  const Indexing at(view.layout, coordinates);
  set(name + "_type", wgsl_type(view.dtype, width));
  width == 1 ? read_element(name, view, at) : read_quad(name, view, at);
}

void Shader::read_element(const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const std::string buffer =
      bind(view.resource, size_of(type) == 8 ? "vec2u" : "u32", Access::Read);
  const std::string index = plus_offset(at.element(word_of()), view.layout.offset);
  const bool narrow = size_of(type) < 4;
  const std::string bits = buffer + (narrow ? "[word] >> shift" : text("[{}]", index));
  declare(reader(name, at, wgsl_type(type), narrow ? locate_in_word(type, index) : "",
                 codegen::decode(type, bits)));
}

void Shader::read_quad(const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const bool aligned = at.has_aligned_quads();
  const bool uniform = at.has_uniform_quads();
  std::string statements;
  if (aligned) {
    const std::string buffer = bind(view.resource, quad_storage(type), Access::Read);
    statements = text("  let bits = {}[{}];\n", buffer,
                      plus_offset(at.quad(word_of()), floor_div(view.layout.offset, 4)));
  } else {
    read_element(name + "_element", view, at);
    statements = text("  let first = {}_element({});\n", name, at.arguments());
  }
  const auto lane = [&](size_t i) {
    std::string value = aligned             ? codegen::decode(type, lane_bits(type, i))
                        : i == 0 || uniform ? "first"
                                            : text("{}_element({})", name, at.arguments(i));
    if (i == 0 || known_multiple(at.last_length(), 4)) return value;
    return text("select({}(), {}, {} > {})", wgsl_type(type), value, word(at.last_length()),
                at.last(i));
  };
  const std::string quad = wgsl_type(type, 4);
  declare(reader(name, at, quad, statements, text("{}({})", quad, comma_list(4, lane))));
}

void Shader::read_halves(const std::string& name, const View& view,
                         const Coordinates& coordinates) {
  const Indexing at(view.layout, coordinates);
  set(name + "_type", "vec2u");
  if (at.has_aligned_quads() && known_multiple(at.last_length(), 4)) {
    const std::string quad = plus_offset(at.quad(word_of()), floor_div(view.layout.offset, 4));
    return declare(reader(name, at, "vec2u", "",
                          text("{}[{}]", bind(view.resource, "vec2u", Access::Read), quad)));
  }
  read_quad(name + "_numbers", view, at);
  declare(reader(name, at, "vec2u", text("  let value = {}_numbers({});\n", name, at.arguments()),
                 quad_bits(DType::F16)));
}

void Shader::write(const std::string& name, const View& view, const Coordinates& coordinates,
                   int width) {
  const Indexing at(view.layout, coordinates);
  set(name + "_type", wgsl_type(view.dtype, width));
  width == 1 ? write_element(name, view, at) : write_quad(name, view, at);
}

void Shader::write_element(const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const std::string index = plus_offset(at.element(word_of()), view.layout.offset);
  const std::string bits = codegen::encode(type, "value");
  std::string statements;
  if (size_of(type) >= 4) {
    const char* element = size_of(type) == 8 ? "vec2u" : "u32";
    statements = text("  {}[{}] = {};\n", bind(view.resource, element, Access::Write), index, bits);
  } else {
    // Other threads may be writing the rest of the word.
    statements =
        locate_in_word(type, index) + text(
                                          "  atomicAnd(&{0}[word], ~({1}u << shift));\n"
                                          "  atomicOr(&{0}[word], {2} << shift);\n",
                                          bind(view.resource, "atomic<u32>", Access::Write),
                                          (1 << 8 * size_of(type)) - 1, bits);
  }
  declare(writer(name, at, wgsl_type(type), statements));
}

void Shader::write_quad(const std::string& name, const View& view, const Indexing& at) {
  const bool whole_quads = known_multiple(at.last_length(), 4);
  std::string statements;
  // At the end of a buffer, spare lanes fall into its padding.
  if (at.has_aligned_quads() && (whole_quads || at.covers(view.capacity))) {
    const std::string buffer = bind(view.resource, quad_storage(view.dtype), Access::Write);
    statements = text("  {}[{}] = {};\n", buffer,
                      plus_offset(at.quad(word_of()), floor_div(view.layout.offset, 4)),
                      quad_bits(view.dtype));
  } else {
    write_element(name + "_element", view, at);
    for (size_t lane = 0; lane < 4; ++lane) {
      if (lane > 0 && !whole_quads) {
        statements +=
            text("  if ({} >= {}) {{ return; }}\n", at.last(lane), word(at.last_length()));
      }
      statements += text("  {}_element({}, value[{}]);\n", name, at.arguments(lane), lane);
    }
  }
  declare(writer(name, at, wgsl_type(view.dtype, 4), statements));
}

void Shader::write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                          int width) {
  const Node& node = *step.node;
  const View result = kernel_.view_of(step.results[0]);
  const op::Map* map = node.as<op::Map>();
  const Program& program = map ? map->program : node.epilogue;
  if (program.empty()) return write(name, result, coordinates, width);

  const Indexing at(result.layout, coordinates);
  std::vector<DType> inputs;
  std::string statements;
  if (!map) {
    inputs.push_back(codegen::first_input_type(program));
    statements = "  let in0 = value;\n";
  }
  for (size_t i = map ? 0 : node.own_operands; i < node.operands.size(); ++i) {
    const View operand = kernel_.view_of(step.operands[i]);
    read(text("{}_operand{}", name, i), operand, coordinates, width);
    statements += text("  let in{} = {}_operand{}({});\n", inputs.size(), name, i, at.arguments());
    inputs.push_back(operand.dtype);
  }
  define(name + "_program", program, inputs);
  write(name + "_store", result, coordinates, width);

  const auto lane = [&](size_t i) {
    const auto input = [&](size_t n) {
      return width == 1 ? text("in{}", n) : text("in{}[{}]", n, i);
    };
    return text("{}_program({})", name, comma_list(inputs.size(), input));
  };
  statements += text("  {}_store({}, {}({}));\n", name, at.arguments(),
                     wgsl_type(result.dtype, width), comma_list(width, lane));
  if (map)
    return declare(text("fn {}({}) {{\n{}}}\n", name, at.parameters(codegen::kWgsl), statements));
  set(name + "_type", wgsl_type(inputs[0], width));
  declare(writer(name, at, wgsl_type(inputs[0], width), statements));
}

}  // namespace sanderling::webgpu
