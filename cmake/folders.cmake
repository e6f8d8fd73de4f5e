# Headers are included by their path from the project's root. Each folder is visible only through an include
# directory of its own, which holds one link to it, so including a folder that is not in the link list fails to
# compile. That holds for the layers inside a top-level folder too.

# sallyport_expose(TARGET FOLDER) lets TARGET, and whatever links to it, include the headers of FOLDER.
function(sallyport_expose target folder)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${folder})
  string(REPLACE "/" "." view ${path})
  set(view ${PROJECT_BINARY_DIR}/include/${view})
  set(link ${view}/${path})
  cmake_path(GET link PARENT_PATH parent)
  file(MAKE_DIRECTORY ${parent})
  file(RELATIVE_PATH source ${parent} ${folder})
  file(CREATE_LINK ${source} ${link} SYMBOLIC)
  set_property(TARGET ${target} APPEND PROPERTY INCLUDE_DIRECTORIES ${view})
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${view})
endfunction()

# sallyport_library(NAME SOURCE...) makes a library of the current folder.
function(sallyport_library name)
  add_library(${name} STATIC ${ARGN})
  sallyport_expose(${name} ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
