# The last step of an install: copies into `folder` the libraries of `environment` that the installed
# files use, with their licences, and takes the environment off those files' search paths.
function(patch)
  execute_process(COMMAND ${environment}/bin/patchelf ${ARGN}
    OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(printed "${printed}" PARENT_SCOPE)
endfunction()

# wgpu opens the Vulkan loader by name, on the library's search path.
set(needed libvulkan.so.1)
foreach(file IN LISTS CMAKE_INSTALL_MANIFEST_FILES)
  set(file $ENV{DESTDIR}${file})
  file(READ ${file} magic LIMIT 4 HEX)
  if(IS_SYMLINK ${file} OR NOT magic STREQUAL 7f454c46)
    continue()
  endif()
  patch(--print-needed ${file})
  string(REGEX MATCHALL "lib(fmt|miniz)[^\n]*" names "${printed}")
  list(APPEND needed ${names})
  patch(--print-rpath ${file})
  string(REGEX MATCHALL "[$]ORIGIN[^:]*" relative "${printed}")
  list(JOIN relative : relative)
  patch(--force-rpath --set-rpath "${relative}" ${file})
endforeach()

list(REMOVE_DUPLICATES needed)
file(MAKE_DIRECTORY ${folder})
foreach(name IN LISTS needed)
  file(REAL_PATH ${environment}/lib/${name} source)
  file(REMOVE ${folder}/${name})
  file(COPY_FILE ${source} ${folder}/${name})
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${folder}/${name})
endforeach()

file(COPY_FILE ${environment}/share/third-party-notices.txt ${folder}/third-party-notices.txt)
