#pragma once

#include "sandbox-runner/api/http.hpp"
#include "sandbox-runner/jobs/lifecycle.hpp"

namespace sallyport::runner {

struct ServeOptions {
  std::string service_file;
  std::string state;
  HttpServer::Options http;
  base::Duration drain_time{};
};

/// Serves the API of docs/openapi.yaml. The first of `signals` ends admission and lets jobs finish within the
/// drain time; a second ends that too. Throws a Failure or Refused if it cannot start.
void serve(const ServeOptions& options, const std::atomic<int>& signals, const Log& log);

}  // namespace sallyport::runner
