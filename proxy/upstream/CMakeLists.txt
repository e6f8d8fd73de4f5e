sallyport_library(sallyport_proxy_upstream
  dialler.cpp
  http2_origin.cpp
  lookup.cpp
  origin_stream.cpp
  pool.cpp)
target_link_libraries(sallyport_proxy_upstream
  PUBLIC sallyport_proxy_http sallyport_proxy_telemetry sallyport_proxy_tls sallyport_resolver
  PRIVATE sallyport_proxy_http2)
