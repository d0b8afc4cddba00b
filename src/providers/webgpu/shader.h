// Builds one dispatch of a kernel from a .wgsl template (codegen/template.h has the language).
//
// The template defines `fn run(group: u32, thread: u32)`, which each thread of each workgroup
// calls, and reaches tensors only through functions that are generated here. It may call any
// function in codegen/float.wgsl and codegen/integer.wgsl; codegen/wgsl.h says which WGSL type
// each element type has. A constant Dim becomes a literal, so `$n - 1u` and `i / $n` do not compile
// if it is zero.
#pragma once

#include "codegen/template.h"
#include "providers/webgpu/indexing.h"
#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

class Shader {
 public:
  explicit Shader(Kernel& kernel) : kernel_(kernel) {}

  // ---- Values for the template

  void set(const std::string& name, std::string value) { values_[name] = std::move(value); }
  /// A bare number, which also serves #if and #for.
  void set(const std::string& name, int64_t value) { set(name, std::to_string(value)); }
  /// A u32: a literal if the Dim is constant, else a uniform. `int_of($name)` gives an i32.
  void set_size(const std::string& name, Dim value) { set(name, word(value)); }
  /// An array of such.
  void set_sizes(const std::string& name, const Shape& values);
  void set_real(const std::string& name, double value);
  /// The expression that set_size uses.
  std::string word(Dim value);
  /// Always a uniform, so that dispatches which differ only in it share a pipeline.
  std::string uniform(Dim value);

  // ---- Accessors, for any type and layout. With a width of 4 they move a quad: four neighbours
  // along the last coordinate, which must be a multiple of 4. Lanes past its end read as zero and
  // are not written. Nothing else is checked against the shape.

  /// Defines `fn name(i0, i1, ...) -> value`, and `$name_type` as that type.
  void read(const std::string& name, const View& view, const Coordinates& coordinates,
            int width = 1);
  /// As read() of quads of F16, but gives their bits, as a vec2u. A thread need not wait for those
  /// until it uses them.
  void read_halves(const std::string& name, const View& view, const Coordinates& coordinates);
  /// Defines `fn name(i0, i1, ..., value)`, and `$name_type`. Elements narrower than a word are
  /// written with atomics, unless in aligned quads.
  void write(const std::string& name, const View& view, const Coordinates& coordinates,
             int width = 1);
  /// As write() to the step's result, through the node's epilogue if it has one. For a Map the
  /// function takes no value.
  void write_result(const std::string& name, const Coordinates& coordinates, int width = 1) {
    write_result(kernel_.step, name, coordinates, width);
  }
  void write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                    int width);

  // ---- Lower levels

  /// Defines `fn name(i0, i1, ...) -> u32`, the element's index in its buffer.
  void index(const std::string& name, const View& view, const Coordinates& coordinates);
  /// Binds a buffer as an array of `element`, such as "atomic<u32>", and returns its name.
  std::string bind(const Resource& resource, const std::string& element, Access access);
  int64_t bindings() const { return std::ssize(bindings_); }
  /// Defines a function of one value for each of `inputs`.
  void define(const std::string& name, const Program& program, std::span<const DType> inputs);
  void declare(const std::string& code) { declarations_ += code; }
  /// Declares a template, with the values as they are now, unless it has been already.
  void include(std::string_view file);
  /// Defines `fn report_fault(value: i32)`. A call to it fails the run with an InvalidArgument
  /// error that names the node and has the value in place of the message's {}. Takes a binding.
  void can_fault(std::string message);
  /// Gives `run` two more parameters: the thread's lane in its subgroup, and the subgroup's size.
  /// Needs Capabilities::subgroups.
  void use_subgroups() { subgroups_ = true; }
  /// Gives it the number of the thread's subgroup instead. Needs Capabilities::matrices.
  void use_matrices() { matrices_ = true; }

  /// Adds the dispatch to the kernel. There may be any number of groups. Defines `$threads`.
  void dispatch(std::string_view file, Dim groups, int threads);

 private:
  struct Binding {
    Resource resource;
    std::string element;
    Access access;
  };

  codegen::WordOf word_of();
  std::string plus_offset(const std::string& index, Dim offset);
  void add_entry_point(Dim groups, int threads);
  void read_element(const std::string& name, const View& view, const Indexing& at);
  void read_quad(const std::string& name, const View& view, const Indexing& at);
  void write_element(const std::string& name, const View& view, const Indexing& at);
  void write_quad(const std::string& name, const View& view, const Indexing& at);

  Kernel& kernel_;
  codegen::Values values_;
  std::string declarations_;
  std::vector<Binding> bindings_;
  std::vector<Dim> uniforms_;
  bool subgroups_ = false, matrices_ = false;
};

}  // namespace sanderling::webgpu
