# It links to none of NVIDIA's libraries, and includes none of their headers: see api.h.
sanderling_layer(cuda providers/cuda sanderling_gpu)

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu ${PROJECT_SOURCE_DIR}/src/codegen/*.cu)
sanderling_embed(cuda dialect ${kernels})
