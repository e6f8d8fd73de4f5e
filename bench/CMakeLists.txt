add_executable(bench_load load.cpp)
target_link_libraries(bench_load PRIVATE sallyport_base OpenSSL::SSL Threads::Threads)
set_target_properties(bench_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
