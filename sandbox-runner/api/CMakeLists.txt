find_package(prometheus-cpp REQUIRED)

sallyport_library(runner_api metrics.cpp rate_limit.cpp records.cpp routes.cpp serve.cpp)
target_link_libraries(runner_api
  PUBLIC runner_executor runner_scheduler sallyport_web
  PRIVATE Boost::json prometheus-cpp::core)
