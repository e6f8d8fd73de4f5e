add_executable(sallyport-service commands.cpp)
target_link_libraries(sallyport-service PRIVATE runner_cli sallyport_jobs)
