sanderling_layer(cpu providers/cpu sanderling_runtime $<COMPILE_ONLY:hwy::hwy>)

# Kernels are optimised in every kind of build: unoptimised, they would make the tests crawl.
set_source_files_properties(simd/blocks.cc simd/loops.cc simd/rounded.cc simd/rows.cc simd/tiles.cc
  simd/winograd.cc interpreter.cc panels.cc plain_casts.cc plain_loops.cc pointwise.cc product.cc window.cc
  PROPERTIES COMPILE_OPTIONS -O2)
