find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)

sallyport_library(sallyport_proxy
  broker/credential.cpp
  broker/websocket_masker.cpp
  forward/bodies.cpp
  forward/exchange.cpp
  forward/headers.cpp
  forward/relay.cpp
  forward/replies.cpp
  forward/session.cpp
  forward/tunnel.cpp
  http/body.cpp
  http/head.cpp
  http/inflater.cpp
  io/loop.cpp
  io/peer.cpp
  io/pipes.cpp
  io/stream.cpp
  path/client.cpp
  path/dialler.cpp
  path/job.cpp
  path/lookup.cpp
  path/passage.cpp
  path/pool.cpp
  path/snapshot.cpp
  path/worker.cpp
  server/acceptor.cpp
  server/admin.cpp
  server/configuration.cpp
  server/control.cpp
  server/control_messages.cpp
  server/crew.cpp
  server/local_host.cpp
  server/options.cpp
  server/server.cpp
  telemetry/audit_log.cpp
  telemetry/log.cpp
  telemetry/metrics.cpp
  telemetry/record.cpp
  tls/contexts.cpp
  tls/first_bytes.cpp
  tls/inspection_ca.cpp
  tls/openssl.cpp
  tls/tls_stream.cpp)
target_link_libraries(sallyport_proxy
  PUBLIC sallyport_base sallyport_policy sallyport_resolver prometheus-cpp::core
  PRIVATE Boost::json OpenSSL::SSL spdlog::spdlog ZLIB::ZLIB Threads::Threads)

add_executable(sallyport
  cli/check.cpp
  cli/fetch.cpp
  cli/fetcher.cpp
  cli/keys.cpp
  cli/main.cpp
  cli/review.cpp)
target_link_libraries(sallyport PRIVATE sallyport_proxy sallyport_policy_tools Boost::json CLI11::CLI11)
