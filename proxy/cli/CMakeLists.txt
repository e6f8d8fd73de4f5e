add_executable(sallyport
  check.cpp
  connect.cpp
  fetch.cpp
  keys.cpp
  main.cpp
  review.cpp)
sallyport_expose(sallyport ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(sallyport PRIVATE sallyport_proxy_server sallyport_policy_tools Boost::json CLI11::CLI11)
