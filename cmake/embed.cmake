# Writes FILES to OUTPUT as rows of a C++ table, {"name", "text"}, without their comment lines.
# If DENSE, they lose their indentation too.
set(rows "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} source)
  string(REGEX REPLACE "\n *//[^\n]*" "" source "\n${source}")
  if(DENSE)
    string(REGEX REPLACE "\n +" "\n" source "${source}")
  endif()
  string(APPEND rows "{\"${name}\", R\"text(${source})text\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${rows}")
