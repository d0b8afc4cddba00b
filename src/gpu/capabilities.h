#pragma once

#include <cstdint>

namespace sanderling::gpu {

/// All that a planner knows of a device. The defaults are those of any GPU under WebGPU.
struct Capabilities {
  // ---- Limits

  /// Of one buffer that a dispatch binds.
  int64_t buffer_bytes = 128 << 20;
  int most_bindings = 8;
  int workgroup_bytes = 16384;
  int workgroup_threads = 256;
  /// How long one submission may keep it busy. Zero if nothing watches over that.
  int submission_ms = 0;

  // ---- Features

  bool subgroups = false;
  bool timestamps = false;
  /// Whether a dispatch takes any number of buffers, and may see each as several types.
  bool pointers = false;
  /// Whether 64-bit integers are numbers of the language, rather than pairs of words.
  bool wide_integers = false;

  /// Without these two, WGSL's functions for bytes and halves in a word are replaced by our own.
  bool packed_dots = true, unpacks_halves = true;
  /// Whether pack2x16float rounds to the nearest even and overflows to infinity. It need not.
  bool rounds_halves = false;
  /// Whether an infinity that a shader is given stays one, and orders as one.
  bool infinities = true;

  /// Whether runs can go on while it compiles.
  bool compiles_in_background = false;

  /// What a subgroup multiplies in one instruction: F16 [rows, depth] by [depth, columns], into
  /// F32.
  struct Matrices {
    int rows = 0, columns = 0, depth = 0;  // each 8 or 16
    int lanes = 0;                         // of every subgroup; 0 if there is no such instruction
    /// As wgpu words them, and not Dawn. Then halves and sums cannot share their memory.
    bool cooperative = false;
    bool operator==(const Matrices&) const = default;
  } matrices;

  // ---- What runs well

  /// The CPU emulates it, and spends longer on compiling unrolled code than that code saves.
  bool software = false;
  bool discrete = false;
  /// To spread workgroups over. WebGPU does not tell, so there it is measured or guessed.
  int cores = 16;
  /// In the time that a core takes for 128 multiply-adds.
  int dispatch_cycles = 3300, bytes_per_cycle_and_core = 15;
  /// A planner that ranks its ways by an estimate takes the one so many places behind the best.
  int rank = 0;
  /// In a workgroup of a Map.
  int map_threads = 128;
  /// A window with more stays a loop.
  int most_unrolled_taps = 27;

  bool operator==(const Capabilities&) const = default;

  /// An emulator takes minutes to compile them, and gains nothing.
  bool gains_by_matrices() const { return matrices.lanes > 0 && !software; }

  /// About as many as it takes to keep the memory busy.
  int64_t busy_threads() const {
    constexpr int64_t kThreadsPerCore = 1024;
    return kThreadsPerCore * cores;
  }
};

}  // namespace sanderling::gpu
