find_package(yaml-cpp REQUIRED)

sallyport_library(sallyport_base
  crypto.cpp
  file.cpp
  ip.cpp
  notify.cpp
  text.cpp
  time.cpp
  units.cpp
  yaml.cpp
  yaml_parser.cpp)
target_link_libraries(sallyport_base PRIVATE OpenSSL::Crypto yaml-cpp)
target_compile_definitions(sallyport_base PUBLIC SALLYPORT_VERSION="${PROJECT_VERSION}")
