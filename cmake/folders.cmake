# sallyport_library(NAME SOURCE...) makes a library of the current top-level folder.
#
# Headers are included as "folder/file.hpp". Each folder is visible only through an include directory of its
# own, which holds one link to it, so including a folder that is not in the link list fails to compile.
function(sallyport_library name)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(view ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${view})
  file(RELATIVE_PATH source ${view} ${CMAKE_CURRENT_SOURCE_DIR})
  file(CREATE_LINK ${source} ${view}/${folder} SYMBOLIC)
  add_library(${name} STATIC ${ARGN})
  target_include_directories(${name} PUBLIC ${view})
endfunction()
