// Builds one dispatch of a kernel from templates, in the target's language. codegen/template.h says
// how they are written, and each provider's dialect.h what they can call.
//
// The last template defines `run(group, thread)`, which each thread of each workgroup calls. It
// reaches tensors only through functions that are generated here.
#pragma once

#include "base/fail.h"
#include "codegen/indexing.h"
#include "codegen/template.h"
#include "gpu/kernel.h"

namespace sanderling::gpu {

using codegen::axes_between;
using codegen::Coordinates;
using codegen::length_of;

class Code {
 public:
  explicit Code(Kernel& kernel);

  const Capabilities& gpu() const { return kernel_.gpu; }

  // ---- Values for the templates, each of which uses those that it needs

  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }
  /// A bare number, which also serves #if and #for.
  void set(const std::string& name, int64_t value);
  /// A u32: a literal if the Dim is constant, else a uniform.
  void set_size(const std::string& name, Dim value);
  /// An array of such.
  void set_sizes(const std::string& name, const Shape& values);
  void set_real(const std::string& name, double value);

  // ---- Expressions

  /// The one that set_size uses.
  std::string word(Dim value);
  /// Always a uniform, so that kernels which differ only in it are compiled once.
  std::string uniform(Dim value);
  std::string type_of(DType type, int width = kScalar) const;
  std::string converted(DType from, DType to, const std::string& value) const;
  /// An opcode on two values of one type.
  std::string applied(Opcode opcode, DType type, const std::string& a, const std::string& b) const;

  // ---- Accessors, for any type and layout. With a width of 1 or 4 they move that many lanes:
  // neighbours along the last coordinate, which must be a multiple of the width. Lanes past its end
  // read as zero and are not written. Nothing else is checked against the shape.

  static constexpr int kScalar = 0;

  /// Defines `name(i0, i1, ...)`, which gives a value of the type `$name_type`.
  void read(const std::string& name, const View& view, const Coordinates& coordinates,
            int width = kScalar);
  /// Defines `name(i0, i1, ..., value)`, which takes one.
  void write(const std::string& name, const View& view, const Coordinates& coordinates,
             int width = kScalar);
  /// As write() to the step's result, through the node's epilogue if it has one, and on to the
  /// kernel's follower. For a Map the function takes no value.
  void write_result(const std::string& name, const Coordinates& coordinates, int width = kScalar) {
    write_result(kernel_.step, name, coordinates, width);
  }
  void write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                    int width);
  /// As write_result, but the value goes to `name_store(i0, i1, ..., value)`, which is not defined.
  void pass_on_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                      int width);
  /// From now on, those two put this statement between the loads of an epilogue's float operands
  /// and its program, with the sum of their first lanes for `{}`. Then they set `$has_interlude`.
  void set_interlude(const char* format) { interlude_ = format; }
  /// Gives the name of a whole buffer: in WGSL an array of `element`, and in CUDA a void*.
  std::string bind(const Resource& resource, const std::string& element, Use use);

  // ---- Functions

  /// Of one value for each of `inputs`.
  void define(const std::string& name, const Program& program, std::span<const DType> inputs);
  /// Defines `combine(a, b)`, and `nothing()` as the value that it ignores.
  void define_combination(op::Combine combine, DType type);
  /// Sets what the templates need that rank elements: order_key.wgsl and ranking.cu.
  void set_order(DType type, bool largest);
  void declare(const std::string& code) { declarations_ += code; }
  /// Declares a template, with the values as they are now, unless it has been already.
  void include(std::string_view file);

  // ---- The dispatch

  /// In WGSL these give `run` more parameters: the thread's lane in its subgroup and the subgroup's
  /// size, or the subgroup's number. Each needs its capability.
  void use_subgroups() { set("subgroups", true); }
  void use_matrices() { set("matrices", true); }
  bool uses_matrices() const { return values_.at("matrices") != "0"; }
  /// In CUDA, the template will call wait_for_previous_kernel() itself, in every thread.
  void start_early() { set("starts_early", true); }
  /// Adds the dispatch to the kernel, with any number of groups. Defines `$threads`.
  void dispatch(std::string_view file, Dim groups, int threads);

  // ---- For dialects

  const std::vector<Binding>& bindings() const { return bindings_; }
  /// The code knows them as uniforms.word0, uniforms.word1, ...
  const std::vector<Dim>& uniforms() const { return uniforms_; }
  std::string take_declarations();
  codegen::WordOf word_of();
  std::string plus_offset(const std::string& index, Dim offset);
  void declare_reader(const std::string& name, const codegen::Indexing& at, const std::string& type,
                      const std::string& body);
  void declare_writer(const std::string& name, const codegen::Indexing& at, const std::string& type,
                      const std::string& body);

 private:
  /// As write() to the step's result, which also does the follower's part.
  void write_and_follow(const std::string& name, const Coordinates& coordinates, int width);

  Kernel& kernel_;
  const Dialect& dialect_;
  codegen::Values values_;
  std::string declarations_;
  const char* interlude_ = nullptr;
  std::vector<Binding> bindings_;
  std::vector<Dim> uniforms_;
};

}  // namespace sanderling::gpu
