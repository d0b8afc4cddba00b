// What the kernels of Conv and ConvTranspose share.
#pragma once

#include "gpu/kernels/window.h"
#include "providers/webgpu/target.h"

namespace sanderling::webgpu {

/// Templates see every convolution as one over this many axes.
constexpr int kSpatialAxes = 3;

/// For a tensor [batch, spatial..., channels]: the batch, then three spatial coordinates, then
/// `rest`.
Coordinates spatial_coordinates(const View& view, const Coordinates& rest);
/// Sets a vec3u with an entry for each spatial axis, after `missing` for those that there are not.
void set_spatial(Code& code, const char* name, Shape values, int64_t missing);
/// Includes conv_window.wgsl.
void include_window(Code& code, const op::Window& window, const View& input);

}  // namespace sanderling::webgpu
