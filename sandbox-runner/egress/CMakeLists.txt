sallyport_library(runner_egress control.cpp messages.cpp)
target_link_libraries(runner_egress PUBLIC runner_quota PRIVATE Boost::json)
