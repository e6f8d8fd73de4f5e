sallyport_library(runner_quota cgroup.cpp cgroup_home.cpp)
target_link_libraries(runner_quota PUBLIC runner_system)
