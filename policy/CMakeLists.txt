pkg_check_modules(idn2 REQUIRED IMPORTED_TARGET libidn2)

sallyport_library(sallyport_policy
  addresses.cpp
  limits.cpp
  load/load.cpp
  load/policy_tests.cpp
  load/role_reader.cpp
  load/terms_reader.cpp
  load/values.cpp
  operations.cpp
  policy.cpp
  reason.cpp
  rules.cpp
  url/host.cpp
  url/percent.cpp
  url/url.cpp
  verdict.cpp)
target_link_libraries(sallyport_policy PUBLIC sallyport_base PRIVATE PkgConfig::idn2)
