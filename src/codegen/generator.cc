#include "codegen/generator.h"

#include <algorithm>

#include "base/fail.h"

namespace sanderling::codegen {

void Generator::set_sizes(const std::string& name, const Shape& values) {
  set(name,
      text("array({})", comma_list(values.size(), [&](size_t i) { return word(values[i]); })));
}

void Generator::set_real(const std::string& name, double value) {
  set(name, language_.immediate(DType::F32, from_real(value), word_of()));
}

std::string Generator::word(Dim value) {
  if (value.is_constant()) return text("{}u", static_cast<uint32_t>(value.value()));
  const size_t index = std::ranges::find(uniforms_, value) - uniforms_.begin();
  return index == uniforms_.size() ? uniform(value) : text("uniforms.word{}", index);
}

std::string Generator::uniform(Dim value) {
  uniforms_.push_back(value);
  return text("uniforms.word{}", uniforms_.size() - 1);
}

void Generator::define(const std::string& name, const Program& program,
                       std::span<const DType> inputs) {
  declare(function_of(language_, name, program, inputs, word_of(),
                      [this](Dim value) { return uniform(value); }));
}

void Generator::include(std::string_view file) {
  const std::string code = expand(read_file_(file), values_, read_file_);
  if (declarations_.find(code) == std::string::npos) declare(code);
}

WordOf Generator::word_of() {
  return [this](Dim value) { return word(value); };
}

std::string Generator::plus_offset(const std::string& index, Dim offset, bool varies) {
  if (offset == 0) return index;
  return index + " + " + (varies ? uniform(offset) : word(offset));
}

}  // namespace sanderling::codegen
