// The entry point of every kernel. A workgroup is what CUDA calls a block.
struct Uniforms {
#for n in uniforms
  u32 word$n;
#end
};

struct Arguments {
  void* buffers[$buffers];
  const Uniforms* uniforms;
};

struct Kernel {
  void* const* buffers;
  Uniforms uniforms;

$members
};

extern "C" __global__ void __launch_bounds__($threads) kernel(const __grid_constant__ Arguments arguments) {
  let_next_kernel_start();
  Kernel self = {arguments.buffers, *arguments.uniforms};
#if !starts_early
  wait_for_previous_kernel();
#end
  self.run(blockIdx.x, threadIdx.x);
}
