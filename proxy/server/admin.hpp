#pragma once

#include <atomic>
#include <mutex>

#include "proxy/egress/services.hpp"
#include "web/server.hpp"

namespace sallyport::proxy {

/// Serves /metrics, /healthz and /readyz on threads of its own, so that a busy worker fails no probe, and a
/// large scrape delays neither a probe nor a request.
class Admin {
 public:
  explicit Admin(Services& services) : services_(services) {}

  base::Status start(base::Fd listener);
  /// Fails /readyz from now on.
  void set_draining() { draining_ = true; }
  /// Leaves the port to a successor.
  void stop_accepting();

 private:
  web::Response answer(web::Request& request);
  web::Response readiness() const;
  web::Response metrics(web::Request& request);

  Services& services_;
  std::atomic<bool> draining_ = false;
  /// One scrape is rendered at a time, since each takes a core and, with many roles, much memory.
  std::mutex scrape_;
  // Last, so that its handlers end first.
  std::unique_ptr<web::Server> server_;
};

}  // namespace sallyport::proxy
