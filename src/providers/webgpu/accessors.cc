// The functions through which WGSL reads and writes tensors. A buffer is an array of words, or of
// quads where those are aligned, since WGSL has no narrower integers.
#include "codegen/wgsl.h"
#include "providers/webgpu/dialect.h"

namespace sanderling::webgpu {
namespace {

using codegen::comma_list;
using codegen::Indexing;
using codegen::wgsl_type;

/// The type that holds a quad's bits.
const char* quad_words(DType type) {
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
  if (type == DType::F16) return "quad_as_halves(value)";
  if (size_of(type) == 2) {
    return text("vec2u({} | ({} << 16u), {} | ({} << 16u))", lane(0), lane(1), lane(2), lane(3));
  }
  return text("{}({})", quad_words(type), comma_list(4, lane));
}

/// For narrow elements: declares the `word` that holds element `index`, and its `shift` there.
std::string locate_in_word(DType type, const std::string& index) {
  return text(
      "  let index = {0};\n  let word = index / {1}u;\n  let shift = index % {1}u * {2}u;\n", index,
      4 / size_of(type), 8 * size_of(type));
}

const char* element_words(DType type) { return size_of(type) == 8 ? "vec2u" : "u32"; }

std::string element_index(Code& code, const View& view, const Indexing& at) {
  return code.plus_offset(at.element(code.word_of()), view.layout.offset);
}

/// An expression for the bits of an aligned quad, in its buffer.
std::string quad_in_buffer(Code& code, const View& view, const Indexing& at, Use use) {
  const std::string buffer = code.bind(view.resource, quad_words(view.dtype), use);
  return text("{}[{}]", buffer,
              code.plus_offset(at.quad(code.word_of()), floor_div(view.layout.offset, 4)));
}

void read_element(Code& code, const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const std::string buffer = code.bind(view.resource, element_words(type), Use::Read);
  const std::string index = element_index(code, view, at);
  const bool narrow = size_of(type) < 4;
  const std::string bits = buffer + (narrow ? "[word] >> shift" : text("[{}]", index));
  code.declare_reader(name, at, wgsl_type(type),
                      text("{}  return {};\n", narrow ? locate_in_word(type, index) : "",
                           codegen::decode(type, bits)));
}

void read_quad(Code& code, const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const bool aligned = at.has_aligned_quads();
  const bool uniform = at.has_uniform_quads();
  std::string body;
  if (aligned) {
    body = text("  let bits = {};\n", quad_in_buffer(code, view, at, Use::Read));
  } else {
    read_element(code, name + "_element", view, at);
    body = text("  let first = {}_element({});\n", name, at.arguments());
  }
  const auto lane = [&](size_t i) {
    std::string value = aligned             ? codegen::decode(type, lane_bits(type, i))
                        : i == 0 || uniform ? "first"
                                            : text("{}_element({})", name, at.arguments(i));
    if (i == 0 || known_multiple(at.last_length(), 4)) return value;
    // WebGPU makes a read past the end harmless, so no branch has to keep it from happening.
    return text("select({}(), {}, {} > {})", wgsl_type(type), value, code.word(at.last_length()),
                at.last(i));
  };
  const std::string quad = wgsl_type(type, 4);
  code.declare_reader(name, at, quad,
                      text("{}  return {}({});\n", body, quad, comma_list(4, lane)));
}

void write_element(Code& code, const std::string& name, const View& view, const Indexing& at) {
  const DType type = view.dtype;
  const std::string index = element_index(code, view, at);
  const std::string bits = codegen::encode(type, "value");
  std::string body;
  if (size_of(type) >= 4) {
    body = text("  {}[{}] = {};\n", code.bind(view.resource, element_words(type), Use::Write),
                index, bits);
  } else {
    // Other threads may be writing the rest of the word.
    body = locate_in_word(type, index);
    body += text(
        "  atomicAnd(&{0}[word], ~({1}u << shift));\n"
        "  atomicOr(&{0}[word], {2} << shift);\n",
        code.bind(view.resource, "u32", Use::Atomic), (1 << 8 * size_of(type)) - 1, bits);
  }
  code.declare_writer(name, at, wgsl_type(type), body);
}

void write_quad(Code& code, const std::string& name, const View& view, const Indexing& at) {
  const bool whole_quads = known_multiple(at.last_length(), 4);
  std::string body;
  // At the end of a buffer, spare lanes fall into its padding.
  if (at.has_aligned_quads() && (whole_quads || at.covers(view.capacity))) {
    body = text("  {} = {};\n", quad_in_buffer(code, view, at, Use::Write), quad_bits(view.dtype));
  } else {
    write_element(code, name + "_element", view, at);
    for (size_t lane = 0; lane < 4; ++lane) {
      if (lane > 0 && !whole_quads) {
        body += text("  if ({} >= {}) {{ return; }}\n", at.last(lane), code.word(at.last_length()));
      }
      body += text("  {}_element({}, value[{}]);\n", name, at.arguments(lane), lane);
    }
  }
  code.declare_writer(name, at, wgsl_type(view.dtype, 4), body);
}

}  // namespace

void declare_read(Code& code, const Accessor& accessor) {
  const auto& [name, view, at, width] = accessor;
  width == 4 ? read_quad(code, name, view, at) : read_element(code, name, view, at);
}

void declare_write(Code& code, const Accessor& accessor) {
  const auto& [name, view, at, width] = accessor;
  width == 4 ? write_quad(code, name, view, at) : write_element(code, name, view, at);
}

void read_bits(Code& code, const std::string& name, const View& view,
               const Coordinates& coordinates, int width) {
  const Indexing at(view.layout, coordinates);
  const size_t words = width * size_of(view.dtype) / 4;
  const std::string type = words == 1 ? "u32" : text("vec{}u", words);
  code.set(name + "_type", type);
  std::string body;
  if (at.has_aligned_quads(width) && known_multiple(at.last_length(), width)) {
    const std::string buffer = code.bind(view.resource, type, Use::Read);
    const Dim offset = floor_div(view.layout.offset, width);
    body = text("  return {}[{}];\n", buffer,
                code.plus_offset(at.quad(code.word_of(), width), offset));
  } else if (width > 4) {
    read_bits(code, name + "_quad", view, coordinates, 4);
    const auto quad = [&](size_t i) {
      return text("select({}(), {}_quad({}), {} > {})", quad_words(view.dtype), name,
                  at.arguments(4 * i), code.word(at.last_length()), at.last(4 * i));
    };
    body = text("  return {}({});\n", type, comma_list(width / 4, quad));
  } else {
    read_quad(code, name + "_numbers", view, at);
    body = text("  let value = {}_numbers({});\n  return {};\n", name, at.arguments(),
                quad_bits(view.dtype));
  }
  code.declare_reader(name, at, type, body);
}

}  // namespace sanderling::webgpu
