// Builds one dispatch of a kernel from a .wgsl template (codegen/template.h has the language).
//
// The template defines `fn run(group: u32, thread: u32)`, which each thread of each workgroup
// calls, and reaches tensors only through functions that are generated here. It may call any
// function in codegen/float.wgsl and codegen/integer.wgsl; codegen/wgsl.h says which WGSL type
// each element type has. A constant Dim becomes a literal, so `$n - 1u` and `i / $n` do not compile
// if it is zero. `int_of($n)` gives an i32.
#pragma once

#include "codegen/slabs.h"
#include "codegen/wgsl.h"
#include "providers/webgpu/kernel.h"

namespace sanderling::webgpu {

using codegen::axes_between;
using codegen::Coordinates;
using codegen::length_of;
using codegen::Slabs;

class Shader final : public codegen::Generator {
 public:
  explicit Shader(Kernel& kernel);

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
  /// Defines `fn report_fault(value: i32)`. A call to it fails the run with an InvalidArgument
  /// error that names the node and has the value in place of the message's {}. Takes a binding.
  void can_fault(std::string message);
  /// Gives `run` two more parameters: the thread's lane in its subgroup, and the subgroup's size.
  /// Needs Capabilities::subgroups.
  void use_subgroups() { subgroups_ = true; }
  /// Gives it the number of the thread's subgroup instead. Needs Capabilities::matrices.
  void use_matrices() { matrices_ = true; }

  /// Adds the dispatch to the kernel. There may be any number of groups.
  void dispatch(std::string_view file, Dim groups, int threads) override;

 private:
  struct Binding {
    Resource resource;
    std::string element;
    Access access;
  };

  std::string plus_offset(const std::string& index, Dim offset);
  void add_entry_point(Dim groups, int threads);
  void read_element(const std::string& name, const View& view, const codegen::Indexing& at);
  void read_quad(const std::string& name, const View& view, const codegen::Indexing& at);
  void write_element(const std::string& name, const View& view, const codegen::Indexing& at);
  void write_quad(const std::string& name, const View& view, const codegen::Indexing& at);

  Kernel& kernel_;
  std::vector<Binding> bindings_;
  bool subgroups_ = false, matrices_ = false;
};

}  // namespace sanderling::webgpu
