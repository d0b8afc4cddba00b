#include "gpu/slabs.h"

namespace sanderling::gpu {

Slabs::Slabs(Shape shape, int first, int end)
    : shape_(std::move(shape)),
      coordinates_{axes_between(0, first), axes_between(first, end),
                   axes_between(end, static_cast<int>(shape_.size()))},
      width_(known_less_equal(length(2), 2) ? 1 : 4) {}

Dim Slabs::threads_per_position() const { return length(0) * ceil_div(length(2), width_); }

void Slabs::dispatch(Code& code, std::string_view file, int threads) const {
  const Dim count = threads_per_position() * length(1);
  code.set("width", width_);
  code.set("quads", width_ == 4);
  code.set_size("slab_threads", count);
  code.set_size("slab_positions", length(1));
  code.set_size("slab_columns", ceil_div(length(2), width_));
  code.dispatch(file, ceil_div(count, threads), threads);
}

}  // namespace sanderling::gpu
