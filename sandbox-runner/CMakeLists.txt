include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/jail_programs.cmake)

# Each folder is a library, and may use only those before it. These make sallyport-runner.
add_subdirectory(system)
add_subdirectory(init)
add_subdirectory(quota)
add_subdirectory(egress)
add_subdirectory(jail)
add_subdirectory(qualify)
add_subdirectory(cli)

# sallyport-service adds these.
include(service/service.cmake)
add_subdirectory(commands)
