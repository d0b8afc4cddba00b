#include "codegen/slabs.h"

namespace sanderling::codegen {

Slabs::Slabs(Shape shape, int first, int end)
    : shape_(std::move(shape)),
      coordinates_{axes_between(0, first), axes_between(first, end),
                   axes_between(end, static_cast<int>(shape_.size()))},
      width_(known_less_equal(length(2), 2) ? 1 : 4) {}

Dim Slabs::threads_per_position() const { return length(0) * ceil_div(length(2), width_); }

void Slabs::dispatch(Generator& kernel, std::string_view file) const {
  constexpr int kThreads = 128;
  const Dim count = threads_per_position() * length(1);
  kernel.set("width", width_);
  kernel.set("quads", width_ == 4);
  kernel.set_size("slab_threads", count);
  kernel.set_size("slab_positions", length(1));
  kernel.set_size("slab_columns", ceil_div(length(2), width_));
  kernel.dispatch(file, ceil_div(count, kThreads), kThreads);
}

}  // namespace sanderling::codegen
