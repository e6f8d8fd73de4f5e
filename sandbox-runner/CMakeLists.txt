include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/jail_programs.cmake)

# Each folder is a library, and may use only those before it. These make sallyport-runner.
add_subdirectory(system)
add_subdirectory(protocol)
add_subdirectory(init)
add_subdirectory(quota)
add_subdirectory(egress)
add_subdirectory(jail)
add_subdirectory(qualify)
add_subdirectory(cli)

# sallyport-service adds these.
add_subdirectory(files)
add_subdirectory(environments)
add_subdirectory(service)
add_subdirectory(jobs)
add_subdirectory(store)
add_subdirectory(release)
add_subdirectory(executor)
add_subdirectory(scheduler)
add_subdirectory(api)
add_subdirectory(commands)
