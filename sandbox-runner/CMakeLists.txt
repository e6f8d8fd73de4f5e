pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

# embed(NAME FILE DEPENDENCY) makes NAME.cpp, which holds FILE; see system/embedded.hpp.
function(embed name file dependency)
  add_custom_command(OUTPUT ${name}.cpp DEPENDS ${dependency} embed.cmake VERBATIM
    COMMAND ${CMAKE_COMMAND} -DINPUT=${file} -DOUTPUT=${name}.cpp -DNAME=${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
endfunction()

function(link_statically program)
  # CMake's own -pie would override -static-pie.
  set_property(TARGET ${program} PROPERTY POSITION_INDEPENDENT_CODE)
  target_compile_options(${program} PRIVATE -fPIE)
  target_link_options(${program} PRIVATE -static-pie -Wl,--gc-sections,-z,pack-relative-relocs)
endfunction()

# inner_program(NAME SOURCE...) makes a program that is never installed. Sanitizers cannot run in a jail's init.
function(inner_program name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:sallyport_runner,INCLUDE_DIRECTORIES>)
  target_compile_options(${name} PRIVATE -Os -fno-sanitize=all -fno-exceptions -ffunction-sections -fdata-sections)
  target_link_options(${name} PRIVATE -fno-sanitize=all)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

inner_program(make_filter init/make_filter.cpp)
target_link_libraries(make_filter PRIVATE PkgConfig::SECCOMP)
add_custom_command(OUTPUT filter.bpf COMMAND make_filter filter.bpf DEPENDS make_filter)
embed(syscall_filter filter.bpf ${CMAKE_CURRENT_BINARY_DIR}/filter.bpf)

# These two run in jails, whatever libraries the jail has.
inner_program(init_program init/gvisor.cpp init/job.cpp init/main.cpp init/root.cpp syscall_filter.cpp)
inner_program(probe_program qualify/probe.cpp)
foreach(program init_program probe_program)
  link_statically(${program})
  target_link_options(${program} PRIVATE -s)
  embed(${program} $<TARGET_FILE:${program}> ${program})
endforeach()

# Every run copies init into memory, so it goes without unwinding tables and the C++ library's demangler.
target_link_options(init_program PRIVATE -Wl,--defsym=_ZN9__gnu_cxx27__verbose_terminate_handlerEv=abort
                    -Wl,--no-eh-frame-hdr,-T,${CMAKE_CURRENT_SOURCE_DIR}/init/discard.ld)

add_library(guest_preload MODULE init/guest_preload.cpp)
target_compile_options(guest_preload PRIVATE -O1 -fno-sanitize=all)
target_link_options(guest_preload PRIVATE -s -fno-sanitize=all)
embed(guest_preload $<TARGET_FILE:guest_preload> guest_preload)

sallyport_library(sallyport_runner
  egress/control.cpp
  files/outputs.cpp
  jail/blueprint.cpp
  jail/identity.cpp
  jail/init_process.cpp
  jail/jailer.cpp
  jail/plan.cpp
  jail/report.cpp
  jail/streams.cpp
  qualify/qualify.cpp
  qualify/witness.cpp
  quota/cgroup.cpp
  quota/cgroup_home.cpp
  quota/watchdog.cpp
  system/os.cpp
  guest_preload.cpp
  init_program.cpp
  probe_program.cpp)
target_link_libraries(sallyport_runner PUBLIC sallyport_base Threads::Threads PRIVATE Boost::json)

include(service/service.cmake)

add_executable(sallyport-runner cli/commands.cpp cli/main.cpp cli/service_commands.cpp)
target_link_libraries(sallyport-runner PRIVATE sallyport_jobs CLI11::CLI11)

# Loading shared libraries would take a third of the jail's whole start-up. These archives
# come after all of our own libraries, so --as-needed drops their shared twins. Only the C library stays shared.
if(NOT SALLYPORT_SANITIZERS)
  target_compile_options(sallyport_base PRIVATE -ffunction-sections)
  target_link_libraries(sallyport-runner PRIVATE sallyport_jobs sallyport_runner sallyport_base)
  foreach(name boost_json crypto sqlite3 yaml-cpp)
    find_library(archive_of_${name} lib${name}.a)
    if(archive_of_${name})
      target_link_libraries(sallyport-runner PRIVATE ${archive_of_${name}})
    endif()
  endforeach()
  target_link_options(sallyport-runner PRIVATE -static-libstdc++ -static-libgcc -Wl,--gc-sections,-z,pack-relative-relocs)
endif()
