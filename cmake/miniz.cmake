# The CMakeLists.txt for miniz as one source file.
project(miniz C)
add_library(miniz STATIC miniz.c)
target_include_directories(miniz PUBLIC .)
