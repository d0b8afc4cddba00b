// Builds one command of a kernel from a .cu template (codegen/template.h has the language).
//
// The template is the inside of a struct. It defines `void run(u32 group, u32 thread)`, which each
// thread of each block calls, and reaches tensors through members that are generated here. It may
// use all of the .cu files in codegen/, and warps.cu.
#pragma once

#include "base/fail.h"
#include "codegen/cuda.h"
#include "codegen/slabs.h"
#include "providers/cuda/kernel.h"

namespace sanderling::cuda {

using codegen::axes_between;
using codegen::Coordinates;
using codegen::length_of;
using codegen::Slabs;

/// What goes before each command's code.
std::string prelude(int architecture);
/// Whether a kernel can start before the one in front of it has ended.
inline bool overlaps_kernels(int architecture) { return architecture >= 90; }

class Code final : public codegen::Generator {
 public:
  explicit Code(Kernel& kernel);

  // ---- Accessors, for any type and layout. With a width of 1 or 4 they move Lanes: neighbours
  // along the last coordinate, which must be a multiple of the width. Lanes past its end read as
  // zero and are not written. Nothing else is checked against the shape.
  static constexpr int kScalar = 0;

  /// Defines `value name(i0, i1, ...)`, and `$name_type` as the type of one lane.
  void read(const std::string& name, const View& view, const Coordinates& coordinates,
            int width = kScalar);
  /// Defines `void name(i0, i1, ..., value)`.
  void write(const std::string& name, const View& view, const Coordinates& coordinates,
             int width = kScalar);
  /// As write() to the step's result, through the node's epilogue if it has one. For a Map the
  /// function takes no value.
  void write_result(const std::string& name, const Coordinates& coordinates, int width = kScalar) {
    write_result(kernel_.step, name, coordinates, width);
  }
  void write_result(const Step& step, const std::string& name, const Coordinates& coordinates,
                    int width);

  // ---- Lower levels

  /// An expression for the buffer's start, as a void*.
  std::string bind(const Resource& resource);
  /// Defines `type combine(type, type)`, and `type nothing()` as the value that it ignores.
  void define_combination(op::Combine combine, DType type);
  /// Defines `u32 checked_index(u32 i)`: see checked_index.cu.
  void read_indices(const View& indices, Dim length);
  /// The template will call wait_for_previous_kernel() itself, in every thread.
  void start_early() { set("starts_early", true); }

  void dispatch(std::string_view file, Dim groups, int threads) override;

 private:
  std::string index_of(const View& view, const codegen::Indexing& at);
  std::string is_inside(const codegen::Indexing& at, size_t lane);

  Kernel& kernel_;
  std::vector<Command::Argument> arguments_;
};

/// Adds a command that copies a view, and gives the dense copy.
View dense_copy(Kernel& kernel, const View& view);
/// Adds a command that makes the step's result of the op's own: it applies any epilogue.
void finish_result(Kernel& kernel, const View& plain);

}  // namespace sanderling::cuda
