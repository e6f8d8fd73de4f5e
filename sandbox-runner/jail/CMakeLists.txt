sallyport_library(runner_jail
  config.cpp
  identity.cpp
  init_process.cpp
  jail.cpp
  jail_state.cpp
  jailer.cpp
  monitor.cpp
  outputs.cpp
  plan.cpp
  report.cpp
  root.cpp
  runtime.cpp
  streams.cpp
  variables.cpp)
target_link_libraries(runner_jail PUBLIC runner_egress runner_protocol PRIVATE runner_init Boost::json)
