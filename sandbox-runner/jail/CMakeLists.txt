sallyport_library(runner_jail
  blueprint.cpp
  identity.cpp
  init_process.cpp
  jailer.cpp
  outputs.cpp
  plan.cpp
  report.cpp
  streams.cpp
  watchdog.cpp)
target_link_libraries(runner_jail PUBLIC runner_egress runner_init PRIVATE Boost::json)
