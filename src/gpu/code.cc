#include <algorithm>
#include <utility>

#include "gpu/dialect.h"

namespace sanderling::gpu {

using codegen::comma_list;
using codegen::Indexing;

Code::Code(Kernel& kernel) : kernel_(kernel), dialect_(kernel.target.dialect) {
  for (const char* option :
       {"subgroups", "matrices", "starts_early", "has_interlude", "finds_range"})
    set(option, false);
}

void Code::set(const std::string& name, int64_t value) { set(name, std::to_string(value)); }

void Code::set_size(const std::string& name, Dim value) { set(name, word(value)); }

void Code::set_sizes(const std::string& name, const Shape& values) {
  set(name,
      text("array({})", comma_list(values.size(), [&](size_t i) { return word(values[i]); })));
}

void Code::set_real(const std::string& name, double value) {
  set(name, dialect_.language.immediate(DType::F32, from_real(value), word_of()));
}

std::string Code::word(Dim value) {
  // Axes of length 1 are so common that they are worth a shader of their own.
  if (kernel_.is_draft && value.is_constant() && value.value() > 1) return uniform(value);
  if (value.is_constant()) return text("{}u", static_cast<uint32_t>(value.value()));
  const size_t index = std::ranges::find(uniforms_, value) - uniforms_.begin();
  return index == uniforms_.size() ? uniform(value) : text("uniforms.word{}", index);
}

std::string Code::uniform(Dim value) {
  uniforms_.push_back(value);
  return text("uniforms.word{}", uniforms_.size() - 1);
}

std::string Code::type_of(DType type, int width) const { return dialect_.type(type, width); }

std::string Code::converted(DType from, DType to, const std::string& value) const {
  return from == to ? value : dialect_.language.operation(Opcode::Cast, to, from, {&value, 1});
}

std::string Code::applied(Opcode opcode, DType type, const std::string& a,
                          const std::string& b) const {
  return dialect_.language.operation(opcode, type, type, std::array{a, b});
}

void Code::read(const std::string& name, const View& view, const Coordinates& coordinates,
                int width) {
  set(name + "_type", type_of(view.dtype, width));
  dialect_.read(*this, {name, view, Indexing(view.layout, coordinates), width});
}

void Code::write(const std::string& name, const View& view, const Coordinates& coordinates,
                 int width) {
  set(name + "_type", type_of(view.dtype, width));
  dialect_.write(*this, {name, view, Indexing(view.layout, coordinates), width});
}

void Code::write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                        int width) {
  const bool computes = step.node->as<op::Map>() || !step.node->epilogue.empty();
  const std::string store = computes ? name + "_store" : name;
  if (kernel_.follower && &step != kernel_.follower) {
    write_and_follow(store, coordinates, width);
  } else {
    write(store, kernel_.view_of(step.results[0]), coordinates, width);
  }
  if (computes) pass_on_result(step, name, coordinates, width);
}

void Code::write_and_follow(const std::string& name, const Coordinates& coordinates, int width) {
  const View result = kernel_.result();
  const Indexing at(result.layout, coordinates);
  write(name + "_own", result, coordinates, width);
  std::string body = text("  {}_own({}, value);\n", name, at.arguments());
  if (kernel_.follower->node->as<op::Map>()) {
    write_result(*kernel_.follower, name + "_next", coordinates, width);
    body += text("  {}_next({}, value);\n", name, at.arguments());
  } else if (width == 4 && known_multiple(at.last_length(), 4)) {  // spare lanes may hold anything
    set("finds_range", true);
    body += "  note(value);\n";
  }
  set(name + "_type", type_of(result.dtype, width));
  declare_writer(name, at, type_of(result.dtype, width), body);
}

void Code::pass_on_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                          int width) {
  const Node& node = *step.node;
  const View result = kernel_.view_of(step.results[0]);
  const op::Map* map = node.as<op::Map>();
  const Program& program = map ? map->program : node.epilogue;
  const Indexing at(result.layout, coordinates);
  const bool follows = &step == kernel_.follower;
  const auto is_given = [&](size_t operand) {
    return follows && step.operands[operand].storage == kernel_.step.results[0].storage;
  };
  std::vector<DType> inputs;
  std::string body;
  const auto add_input = [&](DType type, const std::string& value) {
    const std::string variable = text("in{}", inputs.size());
    body += vtext(dialect_.language.definition, fmt::make_format_args(variable, value));
    inputs.push_back(type);
  };
  if (!map) add_input(codegen::first_input_type(program), "value");
  // The program's operands have the result's shape, so the same coordinates find their elements.
  for (size_t i = map ? 0 : node.own_operands; i < node.operands.size(); ++i) {
    const std::string reader = text("{}_operand{}", name, i);
    if (!is_given(i)) read(reader, kernel_.view_of(step.operands[i]), coordinates, width);
    add_input(step.operands[i].dtype,
              is_given(i) ? "value" : text("{}({})", reader, at.arguments()));
  }
  define(name + "_program", program, inputs);

  const bool has_lanes = type_of(result.dtype, width) != type_of(result.dtype);
  const auto lane_of = [&](size_t n, size_t i) {
    return has_lanes ? text("in{}[{}]", n, i) : text("in{}", n);
  };
  std::string sum;
  for (size_t n = 1; interlude_ && !follows && n < inputs.size(); ++n) {
    if (is_float(inputs[n])) sum += (sum.empty() ? "" : " + ") + lane_of(n, 0);
  }
  if (!sum.empty()) {
    body += vtext(interlude_, fmt::make_format_args(sum));
    set("has_interlude", true);
  }
  const auto lane = [&](size_t i) {
    const auto input = [&](size_t n) {
      // A follower takes a half as it is stored, and so as other readers find it.
      const bool rounds = is_given(n) && is_float(inputs[n]);
      return rounds ? converted(DType::F32, inputs[n], lane_of(n, i)) : lane_of(n, i);
    };
    return text("{}_program({})", name, comma_list(inputs.size(), input));
  };
  body += text("  {}_store({}, {});\n", name, at.arguments(),
               has_lanes ? dialect_.lanes(result.dtype, width, comma_list(width, lane)) : lane(0));
  if (map && !follows) {
    const std::string parameters = at.parameters(dialect_.language);
    return declare(vtext(dialect_.procedure, fmt::make_format_args(name, parameters, body)));
  }
  const std::string given = type_of(follows ? kernel_.result().dtype : inputs[0], width);
  set(name + "_type", given);
  declare_writer(name, at, given, body);
}

std::string Code::bind(const Resource& resource, const std::string& element, Use use) {
  return dialect_.bind(bindings_, {resource, element, use});
}

void Code::define(const std::string& name, const Program& program, std::span<const DType> inputs) {
  declare(function_of(dialect_.language, name, program, inputs, word_of(),
                      [this](Dim value) { return uniform(value); }));
}

void Code::define_combination(op::Combine combine, DType type) {
  const auto [opcode, nothing] = codegen::Combination(combine, type);
  const Program both = {
      {Opcode::Input, type, {}, 0}, {Opcode::Input, type, {}, 1}, {opcode, type, {0, 1}}};
  define("combine", both, std::array{type, type});
  define("nothing", {{Opcode::Immediate, type, {}, nothing}}, {});
}

void Code::set_order(DType type, bool largest) {
  set("element", type_of(type));
  set("is_float", is_float(type));
  set("is_signed", is_signed(type));
  set("as_64_bits", converted(type, DType::I64, "element"));
  set("largest", largest);
}

void Code::include(std::string_view file) {
  constexpr size_t kMostExpansions = 512;
  auto& expansions = kernel_.target.expansions;
  if (expansions.size() > kMostExpansions) expansions.clear();
  std::string key(file);
  for (const auto& [name, value] : values_) ((key += '\0') += name).append("=").append(value);
  std::string& code = expansions[key];
  if (code.empty()) code = codegen::expand(dialect_.read_file(file), values_, dialect_.read_file);
  if (declarations_.find(code) == std::string::npos) declare(code);
}

void Code::dispatch(std::string_view file, Dim groups, int threads) {
  set("threads", threads);
  if (values_.at("finds_range") != "0") {
    kernel_.ranges = kernel_.scratch(DType::U32, {groups, 2});
    set("ranges", bind(kernel_.ranges->resource, "vec2u", Use::Write));
  }
  std::string whole = dialect_.complete(*this, file, groups);
  kernel_.dispatches.push_back({bindings_, std::move(whole), uniforms_, groups, threads});
}

std::string Code::take_declarations() { return std::exchange(declarations_, {}); }

codegen::WordOf Code::word_of() {
  return [this](Dim value) { return word(value); };
}

std::string Code::plus_offset(const std::string& index, Dim offset) {
  if (kernel_.is_draft) return index + " + " + uniform(offset);
  if (offset == 0) return index;
  // With uniforms for offsets, the copies for the parts of a Concat are one text.
  return index + " + " + (kernel_.node.as<op::Map>() ? uniform(offset) : word(offset));
}

void Code::declare_reader(const std::string& name, const Indexing& at, const std::string& type,
                          const std::string& body) {
  const std::string parameters = at.parameters(dialect_.language);
  declare(vtext(dialect_.language.function, fmt::make_format_args(name, parameters, type, body)));
}

void Code::declare_writer(const std::string& name, const Indexing& at, const std::string& type,
                          const std::string& body) {
  const std::string parameters = at.parameters(dialect_.language);
  declare(vtext(dialect_.writer, fmt::make_format_args(name, parameters, type, body)));
}

}  // namespace sanderling::gpu
