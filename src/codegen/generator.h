// Builds the text of one GPU kernel from templates (template.h has their language). Each provider
// derives from it, to add the functions through which a kernel reaches tensors.
#pragma once

#include "codegen/indexing.h"
#include "codegen/template.h"

namespace sanderling::codegen {

class Generator {
 public:
  // ---- Values for the templates

  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }
  /// A bare number, which also serves #if and #for.
  void set(const std::string& name, int64_t value) { set(name, std::to_string(value)); }
  /// A u32: a literal if the Dim is constant, else a uniform.
  void set_size(const std::string& name, Dim value) { set(name, word(value)); }
  /// An array of such.
  void set_sizes(const std::string& name, const Shape& values);
  void set_real(const std::string& name, double value);
  /// The expression that set_size uses.
  std::string word(Dim value);
  /// Always a uniform, so that kernels which differ only in it are compiled once.
  std::string uniform(Dim value);

  // ---- Code

  /// Defines a function of one value for each of `inputs`.
  void define(const std::string& name, const Program& program, std::span<const DType> inputs);
  void declare(const std::string& code) { declarations_ += code; }
  /// Declares a template, with the values as they are now, unless it has been already.
  void include(std::string_view file);
  /// Includes the last template, and has that many groups of threads run it. Defines `$threads`.
  virtual void dispatch(std::string_view file, Dim groups, int threads) = 0;

 protected:
  Generator(const Language& language, FileReader read_file)
      : language_(language), read_file_(read_file) {}
  ~Generator() = default;

  WordOf word_of();
  /// With `varies` the offset is a uniform: the copies for the parts of a Concat are then equal.
  std::string plus_offset(const std::string& index, Dim offset, bool varies);

  std::string declarations_;
  /// The code knows them as uniforms.word0, uniforms.word1, ...
  std::vector<Dim> uniforms_;

 private:
  const Language& language_;
  FileReader read_file_;
  Values values_;
};

}  // namespace sanderling::codegen
