sallyport_library(runner_cli command_line.cpp commands.cpp)
target_link_libraries(runner_cli PUBLIC runner_qualify PRIVATE CLI11::CLI11)

add_executable(sallyport-runner main.cpp)
target_link_libraries(sallyport-runner PRIVATE runner_cli)

# Loading the C++ library and Boost.JSON would be a large part of a jail's start-up. The archive comes after our
# own libraries, so --as-needed drops its shared twin. This program uses no cryptography.
if(NOT SALLYPORT_SANITIZERS)
  find_library(BOOST_JSON_ARCHIVE libboost_json.a REQUIRED)
  target_link_libraries(sallyport-runner PRIVATE runner_qualify runner_jail runner_egress ${BOOST_JSON_ARCHIVE})
  target_link_options(sallyport-runner PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections,-z,pack-relative-relocs)
endif()
