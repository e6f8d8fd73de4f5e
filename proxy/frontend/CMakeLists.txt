sallyport_library(sallyport_proxy_frontend
  arrival.cpp
  fetch.cpp
  http1.cpp
  http1_downstream.cpp
  http2.cpp
  refusal.cpp
  request.cpp
  socks5.cpp
  socks5_parser.cpp)
target_link_libraries(sallyport_proxy_frontend
  PUBLIC sallyport_proxy_egress PRIVATE sallyport_proxy_http2)
