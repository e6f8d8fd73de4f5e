sallyport_library(runner_scheduler
  admission.cpp
  claim.cpp
  context.cpp
  delivery.cpp
  lifecycle.cpp
  recovery.cpp
  retention.cpp
  scheduler.cpp
  snapshot.cpp
  submission_queue.cpp)
target_link_libraries(runner_scheduler PUBLIC runner_jobs)
