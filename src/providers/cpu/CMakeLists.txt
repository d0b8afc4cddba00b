sanderling_layer(cpu providers/cpu sanderling_runtime $<COMPILE_ONLY:hwy::hwy>)

# Kernels are optimised in every kind of build: unoptimised, they would make the tests crawl.
file(GLOB simd CONFIGURE_DEPENDS simd/*.cc)
set(kernels ${simd} interpreter.cc panels.cc plain_casts.cc plain_loops.cc pointwise.cc product.cc window.cc)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS -O2)
# Clang takes no header that was precompiled at another level.
if(CMAKE_CXX_COMPILER_ID MATCHES Clang)
  set_source_files_properties(${kernels} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()
