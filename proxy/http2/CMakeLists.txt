sallyport_library(sallyport_proxy_http2
  header_block.cpp
  pump.cpp
  received_head.cpp
  session.cpp
  stream.cpp)
target_link_libraries(sallyport_proxy_http2
  PUBLIC sallyport_proxy_http PkgConfig::nghttp2)
