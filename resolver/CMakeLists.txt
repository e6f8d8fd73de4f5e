pkg_check_modules(cares REQUIRED IMPORTED_TARGET libcares)

sallyport_library(sallyport_resolver
  channel.cpp
  failover.cpp
  hosts_file.cpp
  nameserver.cpp
  reply.cpp
  resolv_conf.cpp
  resolver.cpp)
target_link_libraries(sallyport_resolver PUBLIC sallyport_base PRIVATE Boost::headers PkgConfig::cares resolv Threads::Threads)
