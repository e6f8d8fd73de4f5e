sallyport_library(runner_jobs
  authorisation.cpp
  budget.cpp
  clock.cpp
  duplicate_keys.cpp
  job.cpp
  queue.cpp
  request.cpp)
target_link_libraries(runner_jobs PUBLIC runner_service PRIVATE Boost::json)
