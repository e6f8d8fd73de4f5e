cmake_minimum_required(VERSION 3.25)
project(sallyport VERSION 0.1.0 LANGUAGES CXX)

option(SALLYPORT_TESTS "Build the tests" ON)
option(SALLYPORT_WERROR "Treat compiler warnings as errors" OFF)
option(SALLYPORT_FUZZ "Link the targets in fuzz/ with libFuzzer (needs clang)" OFF)
set(SALLYPORT_SANITIZERS "" CACHE STRING "The value of -fsanitize=, or empty for a hardened build")

include(cmake/toolchain.cmake)
include(cmake/folders.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED COMPONENTS json)
find_package(OpenSSL 3 REQUIRED)
find_package(CLI11 REQUIRED)

add_subdirectory(base)
add_subdirectory(policy)
add_subdirectory(resolver)
add_subdirectory(proxy)
add_subdirectory(sandbox-runner)

if(SALLYPORT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
