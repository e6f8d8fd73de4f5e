sallyport_library(runner_system os.cpp)
target_link_libraries(runner_system PUBLIC sallyport_base Threads::Threads)
