# The core as WebAssembly: one module with WebGPU and WebNN, one without, one that also trains, and one
# that also has what src/onnx/extras.h leads to, each for two kinds of SIMD.
cmake_minimum_required(VERSION 3.28)
project(sanderling_wasm CXX)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH PROJECT_SOURCE_DIR)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Memory is always shared, which needs no cross-origin isolation. Only starting threads does.
set(features -Wno-version-check -fwasm-exceptions -msimd128 -sWASM_WORKERS -Oz)
# Type information would spell out the name of every lambda. A module never exits. The allocator
# has no use for the size of what is freed.
add_compile_options(${features} -fno-rtti -fno-c++-static-destructors -fno-sized-deallocation
  -fassume-nothrow-exception-dtor)
add_compile_definitions(NDEBUG FMT_USE_LOCALE=0 FMT_OPTIMIZE_SIZE=2)

include(../cmake/headers_only.cmake)
sanderling_use_headers_of(${SANDERLING_ENV})
add_library(Threads::Threads INTERFACE IMPORTED)
add_subdirectory(../src src)

# Its inner loops are in the files that its own CMakeLists.txt gives -O2.
target_compile_options(sanderling_cpu PRIVATE -Os)
# These mostly plan, and -Os would vectorise nothing in them.
set(planners conv_transpose.cc program_front.cc recurrent.cc staging.cc weights.cc)
list(TRANSFORM planners PREPEND ../src/providers/cpu/)
set_source_files_properties(${planners} TARGET_DIRECTORY sanderling_cpu
  PROPERTIES COMPILE_OPTIONS -Oz SKIP_PRECOMPILE_HEADERS ON)

# clang-tidy, another version, could not use the precompiled headers.
file(GLOB linted ../src/providers/webgpu/web/*.cc)
set_source_files_properties(${linted} TARGET_DIRECTORY sanderling_webgpu
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON)

# Every decoding step passes through these for each of its kernels.
set_source_files_properties(../src/graph/symbols.cc ../src/gpu/rooms.cc ../src/providers/webgpu/executable.cc
  TARGET_DIRECTORY sanderling_graph sanderling_webgpu
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

set_source_files_properties(../src/onnx/ops/ml/forest_walk.cc TARGET_DIRECTORY sanderling_onnx
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

add_library(entry OBJECT
  wasm/exports.cc wasm/math.cc wasm/reports.cc wasm/session.cc wasm/system.cc wasm/tensors.cc)
set(throw_system_error _ZNSt3__220__throw_system_errorEiPKc)
set_source_files_properties(wasm/system.cc PROPERTIES
  COMPILE_DEFINITIONS SANDERLING_THROW_SYSTEM_ERROR="${throw_system_error}")
target_link_options(entry INTERFACE LINKER:--wrap=${throw_system_error} LINKER:--wrap=strtod)
add_library(entry_devices OBJECT wasm/webgpu.cc wasm/webnn.cc)
target_link_libraries(entry_devices PUBLIC sanderling_webnn)
add_library(entry_training OBJECT wasm/training.cc)
target_link_libraries(entry_training PUBLIC sanderling_training)
# Linked before the library, these take the place of its own.
add_library(no_extras OBJECT wasm/no_extras.cc)
file(GLOB simd_sources CONFIGURE_DEPENDS ../src/providers/cpu/simd/*.cc)
add_library(relaxed_simd OBJECT ${simd_sources})
target_compile_options(relaxed_simd PRIVATE -mrelaxed-simd -O2)
foreach(objects entry entry_devices entry_training no_extras relaxed_simd)
  target_link_libraries(${objects} PUBLIC sanderling_session)
  target_compile_options(${objects} PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
endforeach()

find_program(WASM_OPT wasm-opt PATHS ${SANDERLING_ENV}/bin NO_DEFAULT_PATH REQUIRED)

# js/src/runtime.ts loads the bare module, with none of Emscripten's JavaScript.
function(sanderling_module name)
  add_executable(${name})
  target_link_libraries(${name} PRIVATE entry ${ARGN})
  set_target_properties(${name} PROPERTIES SUFFIX .linked.wasm)
  target_link_options(${name} PRIVATE ${features} --oformat=bare --no-entry --profiling-funcs
    -sAUTO_NATIVE_LIBRARIES=0 -sFILESYSTEM=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
    -sINITIAL_MEMORY=4MB -sSTACK_SIZE=2MB -sGLOBAL_BASE=1024
    -Wno-pthreads-mem-growth -Wno-experimental)
  # Engines compile a function at a time as it is first used, so large ones are best kept apart.
  # In the order of their names, and with similar ones left whole, they also compress better.
  # A second round finds another kilobyte.
  add_custom_command(OUTPUT ${name}.wasm DEPENDS ${name} VERBATIM
    COMMAND ${WASM_OPT} $<TARGET_FILE:${name}> -o ${name}.wasm -Oz -Oz --strip-debug --strip-producers
            --one-caller-inline-max-function-size=20 --skip-pass=reorder-functions
            --skip-pass=merge-similar-functions --reorder-functions-by-name
            --low-memory-unused --zero-filled-memory)
  add_custom_target(${name}_optimised ALL DEPENDS ${name}.wasm)
endfunction()

sanderling_module(sanderling no_extras entry_devices)
sanderling_module(sanderling-relaxed no_extras entry_devices relaxed_simd)
sanderling_module(sanderling-cpu no_extras)
sanderling_module(sanderling-cpu-relaxed no_extras relaxed_simd)
sanderling_module(sanderling-training no_extras entry_devices entry_training)
sanderling_module(sanderling-training-relaxed no_extras entry_devices entry_training relaxed_simd)
sanderling_module(sanderling-ml entry_devices)
sanderling_module(sanderling-ml-relaxed entry_devices relaxed_simd)
